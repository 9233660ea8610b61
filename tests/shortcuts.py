"""Work that TensorFlow does before a model's first update, and that a test of a few updates can do without."""

import contextlib

QUICK_XLA = "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true"
"""XLA's older code generator, which compiles in two thirds of the time."""
QUICKEST_XLA = f"{QUICK_XLA} --xla_backend_optimization_level=0"
"""A third of the time, for slower code."""


@contextlib.contextmanager
def unoptimized_graphs():
    """Plain graphs run as they were traced. Their results differ from the optimised ones in the last bits."""
    from baselines._tensor.backend import tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
