"""An inverse model, which tells the actions between two frames."""

import math
from typing import Any

from baselines import kit
from baselines.kit import keras, tf

from ..windows import Windows
from .actions import Actions
from .layers import stack
from .method import Method


class Inverse(Method):
    """Cross-entropy less an entropy bonus for discrete actions, and squared error for those of a Box."""

    batch_size, needs = 256, ("actions",)

    def __init__(
        self, encoder: Any, spec: kit.EnvSpec, steps_ahead: int = 3, hidden_size: int = 512, ent_coef: float = 0.01
    ) -> None:
        super().__init__(encoder, spec)
        if not steps_ahead:
            raise kit.UsageError("inverse tells the actions between two frames. Set steps_ahead to 1 or more.")
        self.window, self._actions, self._ent_coef = steps_ahead + 1, Actions(spec), ent_coef
        self.head = stack(
            [2 * math.prod(encoder.output_shape[1:])],
            keras.layers.Dense(hidden_size, "relu"),
            keras.layers.Dense(steps_ahead * self._actions.width),
            keras.layers.Reshape((steps_ahead, self._actions.width)),
        )

    def loss(self, windows: Windows, noise: Any, training: bool = True) -> tuple[tf.Tensor, kit.Metrics]:
        maps = self._maps(tf.concat([windows.obs[:, 0], windows.obs[:, -1]], 0), training)
        outputs = self.head(tf.concat(tf.split(tf.reshape(maps, (-1, math.prod(maps.shape[1:]))), 2), -1))
        taken, sizes = self._actions.encoded(windows.actions[:, :-1]), self._actions.sizes
        if not sizes:
            return tf.reduce_mean(tf.square(outputs - taken)), {}
        choices = tf.split(outputs, sizes, -1)
        log_probs = tf.concat([tf.nn.log_softmax(logits) for logits in choices], -1)
        likeliest = tf.concat([tf.one_hot(tf.argmax(logits, -1), logits.shape[-1]) for logits in choices], -1)
        cross_entropy, entropy, accuracy = (
            tf.reduce_mean(tf.reduce_sum(terms, -1)) / len(sizes)
            for terms in (-taken * log_probs, -tf.exp(log_probs) * log_probs, taken * likeliest)
        )
        return cross_entropy - self._ent_coef * entropy, {"accuracy": accuracy, "entropy": entropy}
