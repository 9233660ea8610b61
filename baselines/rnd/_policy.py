"""A policy with a second value head, for the bonus."""

from typing import Any

import numpy as np

from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.layers import orthogonal_dense
from baselines.common.policies import PolicyWithValue

EXTRINSIC, INTRINSIC = 0, 1


class Weights:
    """Variables that a model saves apart from its policy's, which other algorithms can then take over."""

    def __init__(self, *layers: Any) -> None:
        self.variables = [weight.value for layer in layers for weight in layer.weights]

    def get_state(self) -> State:
        return {str(index): variable.numpy() for index, variable in enumerate(self.variables)}

    def set_state(self, state: State) -> None:
        for index, variable in enumerate(self.variables):
            variable.assign(state[str(index)])


class TwoValuePolicy(PolicyWithValue):
    """Its values have the columns EXTRINSIC and INTRINSIC. `step` and `value` give the first, as any policy's do."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._intrinsic_head = orthogonal_dense(1, gain=1.0)
        self._intrinsic_head.build(self.value_network.output_shape)
        self._intrinsic_weights = Weights(self._intrinsic_head)

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return [*super().trainable_variables, *self._intrinsic_weights.variables]

    def step(self, observation: Any, **extra_feed: Any) -> tuple[np.ndarray, np.ndarray, Any, np.ndarray]:
        actions, values, state, neglogps = super().step(observation, **extra_feed)
        return actions, values[:, EXTRINSIC], state, neglogps

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        return super().value(ob, *args, **kwargs)[:, EXTRINSIC]

    def _values(self, features: tf.Tensor) -> tf.Tensor:
        return tf.concat([self._value_head(features), self._intrinsic_head(features)], axis=1)
