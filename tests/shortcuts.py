"""Work that TensorFlow does before a model's first update, and that a test of a few updates can do without."""

import contextlib
import functools
import sys

QUICK_XLA = "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true"
"""XLA's older code generator, which compiles in two thirds of the time."""
QUICKEST_XLA = f"{QUICK_XLA} --xla_backend_optimization_level=0"
"""A third of the time, for slower code."""


def trace_without_stacks():
    """TensorFlow notes the Python stack for each op of a graph, only to quote it if the op fails when it runs."""
    ops = sys.modules.get("tensorflow.python.framework.ops")
    if hasattr(ops, "_create_c_op"):
        ops._create_c_op = functools.partial(ops._create_c_op, extract_traceback=False)


@contextlib.contextmanager
def unoptimized_graphs():
    """Plain graphs run as they were traced. Their results differ from the optimised ones in the last bits."""
    from baselines._tensor.backend import tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
