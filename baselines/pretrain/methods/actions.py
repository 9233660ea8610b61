"""Actions as the inputs and the targets of a network."""

import numpy as np
from gymnasium import spaces

from baselines import kit
from baselines.kit import tf


class Actions:
    """`sizes` are those of each discrete choice, and a Box has none. `width` is that of `encoded`."""

    def __init__(self, spec: kit.EnvSpec) -> None:
        space = spec.action_space
        self.sizes: list[int] = []
        if isinstance(space, spaces.Discrete):
            self.sizes = [int(space.n)]
        elif isinstance(space, spaces.MultiDiscrete):
            self.sizes = np.ravel(space.nvec).tolist()
        elif isinstance(space, spaces.MultiBinary):
            self.sizes = [2] * spaces.flatdim(space)
        elif not isinstance(space, spaces.Box):
            raise kit.UsageError(f"This method takes one array of actions, not {space}. Use atc, which needs none.")
        self.width = sum(self.sizes) or spaces.flatdim(space)

    def encoded(self, samples: tf.Tensor) -> tf.Tensor:
        """[window, step, width]: each choice as one-hot, or a Box's numbers."""
        flat = tf.reshape(samples, (-1, samples.shape[1], len(self.sizes) or self.width))
        if not self.sizes:
            return tf.cast(flat, tf.float32)
        return tf.concat([tf.one_hot(tf.cast(flat[..., i], tf.int32), size) for i, size in enumerate(self.sizes)], -1)
