"""Adam on a flat gradient."""

import math
from collections.abc import Sequence
from typing import Any

from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.gradients import unflatten


class Adam:
    """Kingma and Ba's second form (their section 2): epsilon is added before the bias correction."""

    def __init__(
        self, variables: Sequence[Any], beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8
    ) -> None:
        self.variables = list(variables)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon
        self.size = sum(math.prod(variable.shape) for variable in self.variables)
        self._slots = {
            "mean": tf.Variable(tf.zeros(self.size), trainable=False),
            "mean_square": tf.Variable(tf.zeros(self.size), trainable=False),
            "steps": tf.Variable(0, dtype=tf.float64, trainable=False),
        }

    def apply(self, gradient: tf.Tensor, lr: Any) -> None:
        slots = self._slots
        steps = slots["steps"].assign_add(1)
        mean = slots["mean"].assign(self.beta1 * slots["mean"] + (1 - self.beta1) * gradient)
        mean_square = slots["mean_square"].assign(
            self.beta2 * slots["mean_square"] + (1 - self.beta2) * tf.square(gradient)
        )
        correction = tf.cast(tf.sqrt(1 - self.beta2**steps) / (1 - self.beta1**steps), tf.float32)
        change = (lr * correction) * mean / (tf.sqrt(mean_square) + self.epsilon)
        for variable, part in zip(self.variables, unflatten(change, self.variables), strict=True):
            variable.assign_sub(part)

    def get_state(self) -> State:
        return {name: slot.numpy() for name, slot in self._slots.items()}

    def set_state(self, state: State) -> None:
        for name, slot in self._slots.items():
            slot.assign(state[name])
