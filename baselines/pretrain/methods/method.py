"""What every method offers to the loop that trains it."""

import abc
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import tf

from ..windows import Windows
from .images import Images
from .layers import Target


class Method(abc.ABC):
    """A loss that trains `encoder`, a Keras model from observations to a feature map.

    `kit.variables_of(method)` are those of its own layers, without the encoder's, so an optimiser gets both.
    """

    batch_size: int
    """The usual number of windows in a gradient step."""
    max_grad_norm = 10.0
    window: int
    """The consecutive steps of one episode in each of `loss`'s windows."""
    needs: tuple[str, ...] = ()
    """The columns of `Windows` that it reads besides obs."""
    target: Target | None = None

    def __init__(self, encoder: Any, spec: kit.EnvSpec) -> None:
        self._encoder, self._images = encoder, Images(spec)

    def noise(self, rng: np.random.Generator, count: int) -> np.ndarray | None:
        """All the random numbers that `loss` needs for so many windows."""
        return None

    @abc.abstractmethod
    def loss(self, windows: Windows, noise: Any, training: bool = True) -> tuple[tf.Tensor, kit.Metrics]:
        """The loss, and further scalar metrics."""

    def update_target(self, tau: float | None = None) -> None:
        """Move the Polyak copy, if there is one. Call it after each gradient step, and with 1 to copy the encoder."""
        if self.target is not None:
            self.target.update(tau)

    def _maps(self, obs: tf.Tensor, training: bool) -> tf.Tensor:
        return self._encoder(tf.cast(obs, tf.float32), training=training)
