"""Activation functions by name, so that a flag or a model file can hold them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines._errors import UsageError, suggest
from baselines._tensor.backend import keras, tf

NAMES = (
    *("tanh", "relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu"),
    *("mish", "sigmoid", "softplus", "softsign", "linear"),
)
_SYNONYMS = {"swish": "silu", "identity": "linear"}
_HOMES = ("tf.nn.", "tf.math.", "tf.keras.activations.", "tf.", "keras.activations.", "keras.ops.")
_ZERO = np.zeros((), np.float32)  # NumPy takes longer to convert a Python number than to compare a row


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


IN_NUMPY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, _ZERO),
    "relu6": lambda x: np.minimum(np.maximum(x, 0), 6),
    "leaky_relu": lambda x: np.maximum(x, 0.2 * x),
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "silu": lambda x: x * _sigmoid(x),
    "sigmoid": _sigmoid,
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
}


def by_name(activation: Any) -> Any:
    """The name of a known activation, given as text (`relu`, `tf.nn.relu`) or a function. Others stay as they are."""
    if isinstance(activation, str):
        name = next((activation.removeprefix(home) for home in _HOMES if activation.startswith(home)), activation)
        name = _SYNONYMS.get(name, name)
        if name not in NAMES:
            raise UsageError(f"There is no activation {activation!r}. {suggest(name, NAMES)}")
        return name
    return _names_by_identity().get(id(activation), activation)


@functools.cache
def _names_by_identity() -> dict[int, str]:
    homes = keras.activations, keras.ops, tf.nn, tf
    pairs = ((home, name) for home in homes for name in (*NAMES, *_SYNONYMS) if hasattr(home, name))
    return {id(getattr(home, name)): _SYNONYMS.get(name, name) for home, name in pairs}


def function_named(text: str) -> Callable[..., Any]:
    return keras.activations.get(by_name(text))
