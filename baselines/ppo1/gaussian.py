"""A Gaussian whose deviations depend on the observation."""

from typing import Any

import numpy as np

from baselines.common.distributions import DiagGaussianPd, Pd, PdType
from baselines.kit import tf


class VaryingGaussianPdType(PdType):
    """The head gives the means, then the logarithms of the standard deviations."""

    def __init__(self, size: int) -> None:
        super().__init__(2 * size)
        self.size = size

    def pdfromflat(self, flat: Any) -> Pd:
        return DiagGaussianPd(flat)

    def sample_shape(self) -> list[int]:
        return [self.size]

    def sample_dtype(self) -> tf.DType:
        return tf.float32

    def draw_noise(self, rng: np.random.Generator, batch_shape: tuple[int, ...]) -> Any:
        return _UnscaledNoise(rng.standard_normal((*batch_shape, self.size), np.float32))

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[..., : self.size]


class _UnscaledNoise:
    """Noise that is drawn before its scale is known. Added to a head's outputs, it gives the samples."""

    __array_ufunc__ = None  # makes NumPy leave `outputs + noise` to __radd__

    def __init__(self, standard: np.ndarray) -> None:
        self._standard = standard

    def __getitem__(self, index: int) -> "_UnscaledNoise":
        return _UnscaledNoise(self._standard[index])

    def __radd__(self, outputs: np.ndarray) -> np.ndarray:
        size = self._standard.shape[-1]
        return outputs[..., :size] + np.exp(outputs[..., size:]) * self._standard
