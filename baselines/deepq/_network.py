"""A Q-network: a torso, and one stream of dense layers or the two of Wang et al. (2016, arXiv:1511.06581)."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from baselines._tensor.backend import keras
from baselines._tensor.numpy_network import Mirror, twin_of
from baselines.deepq._streams import Pass, factorised_noise, make_stream


class QNetwork:
    """`torso` is a Keras model that gives flat features. The streams give `shape` numbers for each action.

    The methods use `_ops`, so that `in_numpy` is the same maths.
    """

    def __init__(
        self,
        torso: Any,
        num_actions: int,
        hiddens: Sequence[int],
        dueling: bool,
        layer_norm: bool = False,
        noisy_sigma: float | None = None,
        shape: tuple[int, ...] = (),
    ) -> None:
        width, size = torso.output_shape[-1], int(np.prod(shape))
        self.torso, self.action_stream = torso, make_stream(width, hiddens, num_actions * size, layer_norm, noisy_sigma)
        self.state_stream = make_stream(width, hiddens, size, layer_norm, noisy_sigma) if dueling else None
        self.parts = {"torso": torso, "action_value": self.action_stream}
        if dueling:
            self.parts["state_value"] = self.state_stream
        self.features: Callable[[Any], Any] = lambda inputs: torso(keras.ops.cast(inputs, "float32"))
        self._ops: Any = keras.ops
        self._num_actions, self._shape = num_actions, shape
        self._make_passes(None)

    def __call__(self, inputs: Any, noise: Any = None) -> Any:
        """Q-values, [row, action], for a tensor or a `keras.Input`. Without `noise`, noisy layers use their means."""
        return self.outputs(self.features(inputs), noise)

    def outputs(self, features: Any, noise: Any = None) -> Any:
        """[row, action, *shape]."""
        ops = self._ops
        scores = ops.reshape(self._of_actions(features, noise), (-1, self._num_actions, *self._shape))
        if self._of_state is None:
            return scores
        values = ops.reshape(self._of_state(features, noise), (-1, 1, *self._shape))
        return values + scores - ops.mean(scores, axis=1, keepdims=True)

    @property
    def weights(self) -> list[Any]:
        return [weight for part in self.parts.values() for weight in part.weights]

    def draw_noise(self, rng: np.random.Generator, *shape: int) -> np.ndarray | None:
        """[*shape, noise_size], or None if no layer is noisy."""
        return factorised_noise(rng, (*shape, self.noise_size)) if self.noise_size else None

    def in_numpy(self, mirror: Mirror) -> Self | None:
        """This network for arrays, with the weights in `mirror`. None if NumPy can't run the torso."""
        features = twin_of([self.torso], self.torso.input_shape[1:], mirror)
        if features is None:
            return None
        twin = copy.copy(self)
        twin.features, twin._ops = features, np
        twin._make_passes(mirror)
        return twin

    def _make_passes(self, mirror: Mirror | None) -> None:
        self._of_actions = Pass(self.action_stream, 0, mirror)
        self._of_state = None if self.state_stream is None else Pass(self.state_stream, self._of_actions.end, mirror)
        self.noise_size = (self._of_state or self._of_actions).end
