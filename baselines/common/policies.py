"""A stochastic policy with a value function, outside of any algorithm."""

from collections.abc import Callable
from typing import Any

import numpy as np

from baselines import kit
from baselines._algorithms import Algorithm
from baselines._storage.state_file import State

__all__ = ["PolicyWithValue", "build_policy"]


class _Agent:
    shaping = ("estimate_q",)

    def __init__(self, spec: kit.EnvSpec, network: kit.Network, estimate_q: bool) -> None:
        self.policy = kit.ActorCritic(spec, network, recurrent=True, estimate_q=estimate_q)

    @property
    def trainable_variables(self) -> list[Any]:
        return kit.variables_of(self.policy)

    @property
    def pdtype(self) -> Any:
        return self.policy.policy_head

    def __call__(self, inputs: Any, state: Any = None, starts: Any = None, action_mask: Any = None) -> Any:
        return self.policy(inputs, state, starts, action_mask, training=False)


_POLICY = Algorithm("policy", _Agent)
PolicyWithValue = kit.Model
"""Calling it on a tensor gives the action distribution and the values. It has `trainable_variables` too."""


@kit.checked
def build_policy(
    env: Any,
    policy_network: Any,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool = False,
    estimate_q: bool = False,
    **policy_kwargs: Any,
) -> Callable[..., kit.Model]:
    """A function that makes a `PolicyWithValue` for the spaces of `env`.

    Args:
        env: Any env or vector env.
        policy_network: A registered name, a Keras layer or model, or a function from observations to features.
            A recurrent one is a Keras RNN cell, or a pair of a torso and a cell.
        value_network: None or shared: the value head sits on the policy's network. copy: on a second network
            like it. Or any other network, which shares the options that it takes.
        normalize_observations: Whether the policy standardises its inputs by running statistics and clips
            them to 5. The images of a Dict or Tuple pass unchanged.
        estimate_q: Whether the value head gives a value for each discrete action.
        policy_kwargs: Options of the named network.
    """
    spec = env if isinstance(env, kit.EnvSpec) else kit.EnvSpec.of(env)
    network = kit.Network(
        policy_network, policy_kwargs, value_network=value_network, normalize_observations=normalize_observations
    )

    def make_policy(nbatch: int | None = None, nsteps: int | None = None) -> kit.Model:
        """A new policy. It takes batches of any size; `nbatch` sizes its `initial_state`."""
        model = kit.Model(_POLICY, spec, network.apart_from(), {"estimate_q": estimate_q})
        if model.policy.initial_state is not None:
            model.policy.initial_state = np.repeat(model.policy.initial_state, nbatch or 1, axis=0)
        return model

    return make_policy


def _saved_policy(saved: State, network: Any, value_network: Any) -> kit.Model:
    return kit.Model.from_state(saved, network, value_network, _POLICY)
