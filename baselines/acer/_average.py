"""The average policy, at which the trust region is centred."""

from typing import Any

from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.gradients import flatten, unflatten
from baselines._tensor.recurrent import apply_network
from baselines.common.policies import PolicyWithValue


class AveragePolicy:
    """A moving average of the weights that lead to a policy's logits.

    It runs the policy's own layers on those weights, so it also works for a network that Keras can't copy.
    """

    def __init__(self, policy: PolicyWithValue, decay: float) -> None:
        self._policy, self._decay = policy, decay
        weights = [*policy.policy_network.weights, *policy.pdtype._head.weights]
        self._weights = [weight for weight in weights if weight.trainable]
        self._average = tf.Variable(self._current(), trainable=False)

    def logits(self, inputs: tf.Tensor, state: Any, starts: Any) -> tf.Tensor:
        """The arguments are the policy's."""
        policy = self._policy
        standard = policy._standardize(tf.cast(inputs, tf.float32))
        state = None if state is None else state[:, : policy._acting_width]
        with keras.StatelessScope(list(zip(self._weights, unflatten(self._average, self._weights), strict=True))):
            return policy.pdtype._head(apply_network(policy.policy_network, standard, state, starts)[0])

    def follow(self) -> None:
        self._average.assign_sub((1 - self._decay) * (self._average - self._current()))

    def restart(self) -> None:
        self._average.assign(self._current())

    def get_state(self) -> State:
        return {"weights": self._average.numpy()}

    def set_state(self, state: State) -> None:
        self._average.assign(state["weights"])

    def _current(self) -> tf.Tensor:
        return flatten([weight.value for weight in self._weights])
