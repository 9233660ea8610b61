"""Imports TensorFlow and Keras quietly, and sets up threads and devices. All other modules get them here."""

import contextlib
import functools
import os
import platform
import re
import secrets
import sys
import tempfile
from collections.abc import Iterator

from baselines._errors import UsageError
from baselines._mpi.launcher import is_launched, local_rank, usable_cores
from baselines._tensor.quick_import import owns_process, postponing_seldom_used_packages, sparing_the_collector

__all__ = ["keras", "prepare_gpus", "prepare_runtime", "tf"]

# Notices, and the report that a machine has no NVIDIA driver or GPU, which TensorFlow words as an error.
_NOISE = re.compile(
    r"WARNING: All log messages before absl::InitializeLog.*\n"
    r"|I\d{4} .*\n(To enable the following instructions.*\n)?"
    r"|E\d{4} .*cuInit.*(\(303\)|\(34\)|NO_DEVICE).*\n(=== Source Location Trace.*\n(\S+:\d+\n)*\n?)?"
)


@contextlib.contextmanager
def _without_start_up_noise() -> Iterator[None]:
    """Hold back what TensorFlow's C++ writes to the error stream, and pass on all but the known noise."""
    # A script's streams are its own. A notebook would show the noise in red, as if the import had failed.
    may_filter = owns_process() or "ipykernel" in sys.modules
    if not may_filter or os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0" or sys.__stderr__ is None:
        yield
        return
    with tempfile.TemporaryFile() as held, open(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.write(_NOISE.sub("", held.read().decode(errors="replace")).encode())


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")
if sys.platform == "linux" and platform.machine() == "x86_64":
    # TensorFlow uses oneDNN only on some processors by itself, but it speeds up convolutions on the others too.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
if "keras" not in sys.modules:
    os.environ["KERAS_BACKEND"] = "tensorflow"

with _without_start_up_noise(), contextlib.ExitStack() as _hurry:
    if owns_process():
        for _measure in (sparing_the_collector, postponing_seldom_used_packages):
            _hurry.enter_context(_measure())
    import keras
    import tensorflow as tf

if keras.backend.backend() != "tensorflow":
    raise UsageError(
        f"Keras was imported with its {keras.backend.backend()} backend, and baselines needs TensorFlow's. "
        "Set KERAS_BACKEND=tensorflow, or import the algorithm before Keras."
    )


def prepare_runtime(is_large_network: bool) -> None:
    """Choose the thread counts and set up the GPU. TensorFlow allows that only until it has run something."""
    setting = os.environ.get("BASELINES_THREADS")
    if setting and not (setting.isdecimal() and int(setting) > 0):
        raise UsageError(f"BASELINES_THREADS is {setting!r}. Set it to a whole number of at least 1, or unset it.")
    prepare_gpus()
    threading = tf.config.threading
    if not setting and (threading.get_intra_op_parallelism_threads() or "TF_NUM_INTRAOP_THREADS" in os.environ):
        return
    # Handing a small product to another thread takes longer than the product.
    threads = int(setting) if setting else usable_cores() if is_large_network else 1
    with contextlib.suppress(RuntimeError):
        threading.set_intra_op_parallelism_threads(threads)
        threading.set_inter_op_parallelism_threads(1)


def leave_gpus_alone() -> None:
    """For a rank that only acts, and would take memory from a learner on its host."""
    with _without_start_up_noise(), contextlib.suppress(RuntimeError):
        tf.config.set_visible_devices([], "GPU")


@functools.cache
def prepare_gpus() -> None:
    with _without_start_up_noise():
        gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        return
    _make_gpus_exact()
    # TensorFlow refuses these once it has run something, or where the user has set up logical devices.
    with contextlib.suppress(RuntimeError, ValueError):
        if is_launched():
            tf.config.set_visible_devices(gpus[local_rank() % len(gpus)], "GPU")
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)


def _make_gpus_exact() -> None:
    """Full float32 and deterministic ops, unless the variables that NVIDIA and TensorFlow have for them say no."""
    if os.environ.get("NVIDIA_TF32_OVERRIDE", "0") == "0":
        tf.config.experimental.enable_tensor_float_32_execution(False)
    if os.environ.get("TF_DETERMINISTIC_OPS", "1").lower() not in ("0", "false"):
        tf.config.experimental.enable_op_determinism()
        try:
            tf.compat.v1.get_seed(None)
        except RuntimeError:  # as every random op now would, for want of a global seed
            tf.random.set_seed(secrets.randbelow(2**31))
