"""Weights as one array, in which they reach NumPy and travel to the actors."""

from typing import Any

from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function
from baselines._tensor.gradients import flatten, unflatten
from baselines._tensor.parts import variable_of, weights_of


class WeightVector:
    """`read()` gives the array, and `write(array)` takes that of equal `parts`. Each is one call."""

    def __init__(self, *parts: Any) -> None:
        self.variables = [variable_of(weight) for weight in weights_of(*parts)]
        self.read = compile_function(self.tensor, xla=False)
        self.write = compile_function(self._assign, xla=False)

    def tensor(self) -> tf.Tensor:
        """`read` inside a compiled function."""
        return flatten(self.variables)

    def _assign(self, flat: tf.Tensor) -> tf.Tensor:
        for variable, value in zip(self.variables, unflatten(flat, self.variables), strict=True):
            variable.assign(value)
        return tf.constant(0)
