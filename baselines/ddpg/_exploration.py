"""Reading `noise_type`, and acting with noise on the actor's weights (Plappert et al., 2018)."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines._envs.coding import ObservationEncoder
from baselines._errors import UsageError
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.gradients import unflatten
from baselines._tensor.numpy_network import Mirror, twin_of

_KINDS = ("adaptive-param", "normal", "ou")


class NoiseScales(NamedTuple):
    """0 where a kind of noise is off."""

    parameter: float
    normal: float
    ou: float

    @classmethod
    def parse(cls, noise_type: str | None) -> "NoiseScales":
        scales: dict[str, float] = {}
        for entry in map(str.strip, ("none" if noise_type is None else noise_type).split(",")):
            kind, _, number = entry.partition("_")
            if kind in _KINDS and kind not in scales and _is_scale(number):
                scales[kind] = float(number)
            elif entry != "none":
                raise UsageError(
                    f"noise_type can't have {entry!r} here. Give none, or a comma list with at most one each of "
                    "adaptive-param_X, normal_X and ou_X, where X is a standard deviation such as 0.2."
                )
        return cls(*(scales.get(kind, 0.0) for kind in _KINDS))


def _is_scale(text: str) -> bool:
    try:
        return 0 <= float(text) < math.inf
    except ValueError:
        return False


class PerturbedActor:
    """`layers` with an offset added to their current weights. `current` is their mirror, if NumPy can run them."""

    def __init__(self, layers: Sequence[Any], encoder: ObservationEncoder, current: Mirror | None) -> None:
        self._layers, self._current = layers, current
        self._weights = [weight for layer in layers for weight in layer.weights]
        norms = [inner for layer in layers for inner in layer._flatten_layers() if _is_layer_norm(inner)]
        spared = {id(weight) for norm in norms for weight in norm.weights}
        self._is_noisy = np.concatenate(
            [np.full(math.prod(w.shape), w.trainable and id(w) not in spared) for w in self._weights]
        )
        self.size = len(self._is_noisy)
        self._mirror = Mirror(layers)
        self._twin = None if current is None else twin_of(layers, encoder.shape, self._mirror)
        self._graph = compile_for_any_batch(
            self._on_tensors, tf.TensorSpec((None, *encoder.shape), encoder.dtype), tf.TensorSpec((None, self.size))
        )

    def draw_offset(self, rng: np.random.Generator, stddev: float) -> np.ndarray:
        return np.float32(stddev) * rng.standard_normal(self.size, np.float32) * self._is_noisy

    def outputs(self, inputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        if self._current is None or self._twin is None:
            return self._graph(inputs, offset[None])
        np.add(self._current.flat, offset, out=self._mirror.flat)
        return self._twin(inputs)

    def _on_tensors(self, inputs: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
        parts = zip(self._weights, unflatten(offsets[0], self._weights), strict=True)
        outputs = tf.cast(inputs, tf.float32)
        with keras.StatelessScope([(weight, weight.value + part) for weight, part in parts if weight.trainable]):
            for layer in self._layers:
                outputs = layer(outputs)
        return outputs


def _is_layer_norm(layer: Any) -> bool:
    return isinstance(layer, keras.layers.LayerNormalization)
