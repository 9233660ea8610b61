"""The weight of the entropy in SAC and its relatives."""

import math

import numpy as np

from baselines._errors import UsageError
from baselines._tensor.backend import tf
from baselines.kit.optimizers import Adam, Optimizer


class Temperature:
    """It is `fixed`, or else learned from `initial` on, so that the entropy meets its target."""

    def __init__(self, action_size: int, fixed: float | None, target_entropy: float | None, initial: float) -> None:
        if None not in (fixed, target_entropy):
            raise UsageError("target_entropy steers a learned temperature, and ent_coef fixes it. Leave one out.")
        self.fixed, self.initial = fixed, initial
        self.target_entropy = -action_size if target_entropy is None else target_entropy
        self.log = tf.Variable(math.log(initial))
        self.optimizer = Adam(self.log)

    def __call__(self) -> tf.Tensor:
        return tf.exp(self.log) if self.fixed is None else tf.constant(self.fixed, tf.float32)

    def losses(self, log_probs: tf.Tensor) -> dict[Optimizer, tf.Tensor]:
        """For `minimize`, under its tape. A fixed one has none."""
        surplus = tf.stop_gradient(-tf.reduce_mean(log_probs) - self.target_entropy)
        return {self.optimizer: tf.exp(self.log) * surplus} if self.fixed is None else {}

    def reset(self) -> None:
        self.log.assign(np.log(self.initial, dtype=np.float32))
