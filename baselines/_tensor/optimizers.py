"""Update rules that take one flat gradient for all their variables."""

import math
from collections.abc import Sequence
from typing import Any

from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.gradients import unflatten


class FlatOptimizer:
    """What the optimisers share: their variables, and named slots that are saved."""

    def __init__(self, variables: Sequence[Any]) -> None:
        self.variables = list(variables)
        self.size = sum(math.prod(variable.shape) for variable in self.variables)
        self._slots: dict[str, tf.Variable] = {}

    def get_state(self) -> State:
        return {name: slot.numpy() for name, slot in self._slots.items()}

    def set_state(self, state: State) -> None:
        for name, slot in self._slots.items():
            slot.assign(state[name])

    def _add_slot(self, name: str, start: tf.Tensor) -> tf.Variable:
        self._slots[name] = tf.Variable(start, trainable=False)
        return self._slots[name]

    def _subtract(self, change: tf.Tensor) -> None:
        for variable, part in zip(self.variables, unflatten(change, self.variables), strict=True):
            variable.assign_sub(part)


class Adam(FlatOptimizer):
    """Kingma and Ba's second form (their section 2): epsilon is added before the bias correction."""

    def __init__(
        self, variables: Sequence[Any], beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8
    ) -> None:
        super().__init__(variables)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon
        self._mean = self._add_slot("mean", tf.zeros(self.size))
        self._mean_square = self._add_slot("mean_square", tf.zeros(self.size))
        self.steps = self._add_slot("steps", tf.zeros((), tf.float64))

    def apply(self, gradient: tf.Tensor, lr: Any) -> None:
        steps = self.steps.assign_add(1)
        mean = self._mean.assign(self.beta1 * self._mean + (1 - self.beta1) * gradient)
        mean_square = self._mean_square.assign(self.beta2 * self._mean_square + (1 - self.beta2) * tf.square(gradient))
        self._subtract(self._change(mean, mean_square, steps, lr))

    def _change(self, mean: tf.Tensor, mean_square: tf.Tensor, steps: tf.Tensor, lr: Any) -> tf.Tensor:
        correction = tf.cast(tf.sqrt(1 - self.beta2**steps) / (1 - self.beta1**steps), tf.float32)
        return (lr * correction) * mean / (tf.sqrt(mean_square) + self.epsilon)


class RAdam(Adam):
    """Algorithm 2 of Liu et al. (2020, arXiv:1908.03265), with the threshold of 5 that their code has."""

    def _change(self, mean: tf.Tensor, mean_square: tf.Tensor, steps: tf.Tensor, lr: Any) -> tf.Tensor:
        limit, decayed = 2 / (1 - self.beta2) - 1, self.beta2**steps
        length = limit - 2 * steps * decayed / (1 - decayed)  # of the plain average that the mean square is worth
        rectifier = tf.sqrt((length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length))
        adaptive = super()._change(mean, mean_square, steps, lr * tf.cast(rectifier, tf.float32))
        return tf.where(length < 5, lr / tf.cast(1 - self.beta1**steps, tf.float32) * mean, adaptive)


class RMSProp(FlatOptimizer):
    """TensorFlow 1's form: the mean square starts at 1, and epsilon is inside the root."""

    def __init__(self, variables: Sequence[Any], decay: float, epsilon: float) -> None:
        super().__init__(variables)
        self.decay, self.epsilon = decay, epsilon
        self._mean_square = self._add_slot("mean_square", tf.ones(self.size))

    def apply(self, gradient: tf.Tensor, lr: Any) -> None:
        mean_square = self._mean_square.assign(self.decay * self._mean_square + (1 - self.decay) * tf.square(gradient))
        self._subtract(lr * gradient * tf.math.rsqrt(mean_square + self.epsilon))


class KerasRule(FlatOptimizer):
    """A fresh copy of a Keras optimiser. With `sets_rate` it keeps its own learning rate or schedule."""

    def __init__(self, variables: Sequence[Any], optimizer: Any, sets_rate: bool) -> None:
        super().__init__(variables)
        config = optimizer.get_config() | ({} if sets_rate else {"learning_rate": 0.0})
        self._optimizer, self._sets_rate = type(optimizer).from_config(config), sets_rate
        self.has_schedule = not isinstance(config["learning_rate"], float)
        # Its config lacks what exclude_from_weight_decay was told.
        vars(self._optimizer).update({k: v for k, v in vars(optimizer).items() if k.startswith("_exclude_from")})
        self._optimizer.build(self.variables)
        own = [variable for variable in self._optimizer.variables if variable is not self._optimizer._learning_rate]
        self._slots = {f"{type(optimizer).__name__}.{index}": variable.value for index, variable in enumerate(own)}
        self.steps = self._add_slot("steps", tf.zeros((), tf.float64))

    def apply(self, gradient: tf.Tensor, lr: Any) -> None:
        self.steps.assign_add(1)
        if not self._sets_rate:
            self._optimizer.learning_rate = lr
        self._optimizer.apply(unflatten(gradient, self.variables), self.variables)


def keras_optimizer(chosen: Any, decays_elsewhere: bool = False) -> Any:
    """The optimiser that a user's `optimizer=` stands for."""
    if chosen is None:
        return None
    if isinstance(chosen, keras.optimizers.Optimizer) and not isinstance(chosen, keras.optimizers.LossScaleOptimizer):
        return chosen
    kinds = {name.lower(): kind for name, kind in vars(keras.optimizers).items() if isinstance(kind, type)}
    names = sorted(kinds.keys() - {"optimizer", "lossscaleoptimizer", "multioptimizer", "optimizermap"})
    if isinstance(chosen, str) and chosen.lower() in names:
        kind = kinds[chosen.lower()]
        return kind(weight_decay=0.0) if decays_elsewhere else kind()
    raise UsageError(
        f"optimizer must be a Keras optimiser such as keras.optimizers.AdamW(), or one of {', '.join(names)}, "
        f"not {chosen!r}."
    )
