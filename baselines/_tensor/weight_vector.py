"""A policy's weights as one array, in which they travel to its copies."""

from typing import Any

from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function
from baselines._tensor.gradients import flatten, unflatten
from baselines._tensor.parts import variable_of, weights_of


class WeightVector:
    """`read()` gives the array, and `write(array)` takes that of an equal policy. Each is one call."""

    def __init__(self, policy: Any) -> None:
        variables = [variable_of(weight) for weight in weights_of(policy)]

        def write(flat: tf.Tensor) -> tf.Tensor:
            for variable, value in zip(variables, unflatten(flat, variables), strict=True):
                variable.assign(value)
            return tf.constant(0)

        self.read = compile_function(lambda: flatten(variables), xla=False)
        self.write = compile_function(write, xla=False)
