"""Keras initializers that draw on NumPy's global generator, so that one instance gives each layer its own weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._errors import UsageError
from baselines._tensor.backend import keras


@keras.saving.register_keras_serializable("baselines")
class NormalizedColumns(keras.initializers.Initializer):
    def __init__(self, std: float, axis: int) -> None:
        self.std, self.axis = std, axis

    def __call__(self, shape: Sequence[int], dtype: Any = None, partition_info: Any = None) -> np.ndarray:
        weights = np.random.standard_normal(tuple(shape))
        return _cast(weights * self.std / np.linalg.norm(weights, axis=self.axis, keepdims=True), dtype)

    def get_config(self) -> dict[str, Any]:
        return {"std": self.std, "axis": self.axis}


@keras.saving.register_keras_serializable("baselines")
class ScaledOrthogonal(keras.initializers.Initializer):
    def __init__(self, scale: float) -> None:
        self.scale = scale

    def __call__(self, shape: Sequence[int], dtype: Any = None, partition_info: Any = None) -> np.ndarray:
        if len(shape) < 2:
            raise UsageError(f"Weights of shape {tuple(shape)} can't be orthogonal. Use ortho_init for kernels only.")
        gaussian = np.random.standard_normal((math.prod(shape[:-1]), shape[-1]))
        left, _, right = np.linalg.svd(gaussian, full_matrices=False)
        factor = left if left.shape == gaussian.shape else right
        return _cast(self.scale * factor.reshape(tuple(shape)), dtype)

    def get_config(self) -> dict[str, Any]:
        return {"scale": self.scale}


def _cast(weights: np.ndarray, dtype: Any) -> np.ndarray:
    return weights.astype(keras.backend.standardize_dtype(dtype))
