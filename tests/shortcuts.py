"""Work that a test of a few updates can do without."""

import contextlib
import functools
import importlib
from unittest import mock

import pytest

QUICK_XLA = "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true"
"""XLA's older code generator, which compiles in two thirds of the time."""
QUICKEST_XLA = f"{QUICK_XLA} --xla_backend_optimization_level=0"
"""A third of the time, for slower code."""


def build_models_quickly():
    """Before TensorFlow's first op. The commands that tests start go without it.

    Each new seed empties TensorFlow's cache of eager ops, and it would wrap each in a function again. It would also
    walk pytest's deep stack for each op of a graph, only to name the line in an error.
    """
    importlib.import_module("baselines._tensor.backend")
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.framework import ops

    wraps_ops = pywrap_tfe.TFE_ContextOptionsSetRunEagerOpAsFunction
    pywrap_tfe.TFE_ContextOptionsSetRunEagerOpAsFunction = lambda options, _: wraps_ops(options, False)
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


@pytest.fixture(scope="module", autouse=True)
def short_runs():
    """For a test file or a conftest.py to import. Optimising a graph takes longer than a short run uses it."""
    with unoptimized_graphs():
        yield


@pytest.fixture(scope="module", autouse=True)
def without_workers():
    """For a conftest.py to import. Starting workers for an id takes longer than a short run."""
    from baselines.common.cmd_util import make_vec_env

    def in_this_process(*arguments, **keywords):
        return make_vec_env(*arguments, **keywords | {"force_dummy": True})

    with mock.patch("baselines._training.env_making.make_vec_env", in_this_process):
        yield
