"""Calling Python from inside an XLA program on the CPU, which `tf.numpy_function` can't do.

With it an MPI update stays one XLA loop; leaving XLA at each gradient step costs several times the step.
TensorFlow has the op, but no Python function that registers its target, so that is done through ctypes. The
mangled names below spell out the C++ signatures: on a build where anything differs they are not found,
`is_available` is False, and updates use a plain graph instead.
"""

import ctypes
import functools
import itertools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines._tensor.backend import tf

# xla::CustomCallTargetRegistry::Global() and ::Register(const std::string&, void*, const std::string&)
_GLOBAL = "_ZN3xla24CustomCallTargetRegistry6GlobalEv"
_REGISTER = "_ZN3xla24CustomCallTargetRegistry8RegisterERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEPvS8_"
_SET_FAILURE = "XlaCustomCallStatusSetFailure"

_Pointer = ctypes.c_void_p
# (output, inputs, configuration, its length, status)
_Target = ctypes.CFUNCTYPE(None, _Pointer, ctypes.POINTER(_Pointer), _Pointer, ctypes.c_size_t, _Pointer)
_target_numbers = itertools.count()


class _String(ctypes.Structure):
    """libstdc++'s std::string, as far as a reader of it looks."""

    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("spare", ctypes.c_size_t * 2))


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(os.path.join(tf.sysconfig.get_lib(), "libtensorflow_framework.so.2"))
    getattr(library, _GLOBAL).restype = _Pointer
    getattr(library, _REGISTER).argtypes = (_Pointer, _Pointer, _Target, _Pointer)
    getattr(library, _SET_FAILURE).argtypes = (_Pointer, ctypes.c_char_p, ctypes.c_size_t)
    return library


class XlaCallback:
    """An op that runs `function(source, result)` on float32 vectors of `size`. Keep it while it is in use."""

    def __init__(self, function: Callable[[np.ndarray, np.ndarray], Any], size: int) -> None:
        library, vector = _library(), ctypes.c_float * size

        @functools.lru_cache(maxsize=16)
        def view(address: int) -> np.ndarray:
            return np.ctypeslib.as_array(vector.from_address(address))

        def target(output: int, inputs: Any, _config: int, _length: int, status: int) -> None:
            try:
                function(view(inputs[0]), view(output))
            except BaseException as error:  # nothing may unwind through XLA
                message = repr(error).encode()
                getattr(library, _SET_FAILURE)(status, message, len(message))

        self._name = f"baselines_{next(_target_numbers)}"
        self._size = size
        self._target = _Target(target)
        name, platform = (_String(text.encode(), len(text)) for text in (self._name, "Host"))
        registry = getattr(library, _GLOBAL)()
        getattr(library, _REGISTER)(registry, ctypes.byref(name), self._target, ctypes.byref(platform))

    def __call__(self, source: tf.Tensor) -> tf.Tensor:
        from tensorflow.compiler.tf2xla.python import xla

        return xla.custom_call_v2(self._name, [source], [tf.TensorSpec([self._size])], has_side_effect=True)[0]


@functools.cache
def is_available() -> bool:
    """Whether a small trial gives the right answer here."""
    if tf.config.get_visible_devices("GPU"):
        return False
    try:
        negate = XlaCallback(np.negative, 2)
        trial = tf.function(negate.__call__, jit_compile=True, autograph=False)
        return bool(trial(tf.constant([1.0, 2.0])).numpy().tolist() == [-1, -2])
    except (OSError, AttributeError, ImportError, tf.errors.OpError):
        return False
