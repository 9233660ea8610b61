"""Helpers for tensors and lists of variables.

In place of the TensorFlow 1 helpers that OpenAI Baselines had here:

- get_session, make_session, single_threaded_session, in_session: nothing. BASELINES_THREADS sets the threads.
- initialize, ALREADY_INITIALIZED: nothing. A variable gets its value when it is made.
- function: a Python function under `tf.function`.
- get_placeholder, get_placeholder_cached: a function's arguments, or `keras.Input`.
- adjust_shape: `np.reshape`.
- flatgrad: `tf.GradientTape`, then `baselines.common.flatten_arrays`.
- switch: `tf.cond` or `tf.where`.
- conv2d, lrelu: `keras.layers.Conv2D`, `keras.ops.leaky_relu`.
- save_state, load_state: `model.save` and `baselines.load`, or `save_variables` and `load_variables`.
- display_var_info: a Keras model's `summary()`.
- get_available_gpus: `tf.config.list_physical_devices("GPU")`.
- launch_tensorboard_in_background: `tensorboard --logdir` on the run's folder.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._storage.atomic import check_writable_file
from baselines._storage.state_file import StateFormat
from baselines._tensor.backend import keras, tf
from baselines._tensor.gradients import flatten, unflatten
from baselines._tensor.initializers import NormalizedColumns, ScaledOrthogonal

__all__ = [
    "GetFlat",
    "SetFromFlat",
    "flattenallbut0",
    "huber_loss",
    "intprod",
    "load_variables",
    "normc_initializer",
    "numel",
    "ortho_init",
    "save_variables",
    "var_shape",
]

_VARIABLES_FORMAT = StateFormat("variables", version=1)


def huber_loss(x: Any, delta: float = 1.0) -> tf.Tensor:
    """For each element, x²/2 within ±`delta` and a straight line of slope `delta` outside."""
    errors = tf.convert_to_tensor(x, dtype_hint=tf.float32)
    if not errors.dtype.is_floating:
        errors = tf.cast(errors, tf.float32)
    limit = tf.cast(delta, errors.dtype)
    inside = tf.clip_by_value(errors, -limit, limit)
    return inside * (errors - 0.5 * inside)


def normc_initializer(std: float = 1.0, axis: int = 0) -> Any:
    """A Keras initializer of Gaussian weights, rescaled to the length `std` along `axis`."""
    return NormalizedColumns(float(std), axis)


def ortho_init(scale: float = 1.0) -> Any:
    """A Keras initializer of orthogonal weights times `scale`. A kernel counts as a matrix of inputs by outputs."""
    return ScaledOrthogonal(float(scale))


def var_shape(x: Any) -> list[int]:
    shape = list(x.shape)
    if None in shape:
        raise UsageError(f"The shape {tuple(shape)} is not fully known. Use tf.shape for a size that varies.")
    return shape


def numel(x: Any) -> int:
    return intprod(var_shape(x))


def intprod(x: Iterable[int]) -> int:
    return int(math.prod(x))


def flattenallbut0(x: Any) -> Any:
    """A row for each sample. Works on Keras's symbolic tensors too."""
    return keras.ops.reshape(x, (-1, intprod(x.shape[1:])))


class GetFlat:
    """Calling it gives the variables' values as one NumPy vector."""

    def __init__(self, var_list: Iterable[Any]) -> None:
        self._variables = _listed(var_list)

    def __call__(self) -> np.ndarray:
        return flatten(self._variables).numpy()


class SetFromFlat:
    """Calling it with a vector like `GetFlat`'s, which is read as `dtype`, assigns the variables."""

    def __init__(self, var_list: Iterable[Any], dtype: Any = tf.float32) -> None:
        self._variables = _listed(var_list)
        self._dtype = tf.as_dtype(dtype)
        self._size = sum(map(numel, self._variables))

    def __call__(self, theta: ArrayLike) -> None:
        flat = tf.cast(tf.convert_to_tensor(theta, dtype_hint=self._dtype), self._dtype)
        if flat.shape != (self._size,):
            raise UsageError(f"The variables need a vector of {self._size} numbers, not shape {flat.shape}.")
        for variable, piece in zip(self._variables, unflatten(flat, self._variables), strict=True):
            variable.assign(tf.cast(piece, variable.dtype))


def save_variables(save_path: PathLike, variables: Iterable[Any] | None = None) -> None:
    """Write the variables' values, in order, to one file."""
    values = [np.asarray(variable.numpy()) for variable in _listed(variables)]
    for index, value in enumerate(values):
        if value.dtype.kind not in "biuf":
            raise UsageError(f"Variable {index} holds {value.dtype}. Save only booleans, integers and NumPy's floats.")
    check_writable_file(save_path, "save_path")
    _VARIABLES_FORMAT.write(save_path, {"values": values})


def load_variables(load_path: PathLike, variables: Iterable[Any] | None = None) -> None:
    """Assign what `save_variables` wrote, by order: to all the variables, or to none."""
    targets = _listed(variables)
    values = _VARIABLES_FORMAT.read(load_path)["values"]
    advice = "Pass the variables that were saved, in the same order."
    if len(values) != len(targets):
        raise UsageError(f"{load_path} holds {len(values)} variables, not {len(targets)}. {advice}")
    dtypes = [np.dtype(tf.as_dtype(target.dtype).as_numpy_dtype) for target in targets]
    for index, (target, dtype, value) in enumerate(zip(targets, dtypes, values, strict=True)):
        if value.shape != tuple(target.shape) or not np.can_cast(value.dtype, dtype, "same_kind"):
            raise UsageError(
                f"Variable {index} ({target.name}) is {dtype} of shape {tuple(target.shape)}, but {load_path} holds "
                f"{value.dtype} of shape {value.shape}. {advice}"
            )
    for target, dtype, value in zip(targets, dtypes, values, strict=True):
        target.assign(value.astype(dtype))


def _listed(variables: Iterable[Any] | None) -> list[Any]:
    listed = list(variables) if isinstance(variables, Iterable) and not hasattr(variables, "assign") else []
    if not listed or not all(hasattr(variable, "assign") for variable in listed):
        raise UsageError(
            "Pass a list of one or more variables, such as a built Keras model's weights: TensorFlow 2 keeps no "
            "global collection of them. To save a whole agent, use model.save(path)."
        )
    return listed
