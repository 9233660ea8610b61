import sys

import numpy
from setuptools import Extension, setup

# Without fused multiply-adds, the kernels give the same bits on any processor.
flags = [] if sys.platform == "win32" else ["-O3", "-ffp-contract=off", "-fno-trapping-math"]
kernels = Extension(
    "baselines._kernels.compiled",
    ["baselines/_kernels/compiled.c"],
    include_dirs=[numpy.get_include()],
    extra_compile_args=flags,
    optional=True,  # with no compiler, their NumPy twins are used
)
setup(ext_modules=[kernels])
