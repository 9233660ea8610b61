"""An env's steps as they were before its `VecNormalize`, which is how a replay keeps them."""

from typing import Any, Self

import numpy as np

from baselines._entrance.spec import EnvSpec, find_normalizer
from baselines._envs.members import is_ours
from baselines._envs.spaces import stacker
from baselines._replay.scales import Scales
from baselines._storage.state_file import State
from baselines.common.vec_env import VecEnv, VecNormalize
from baselines.common.vec_env.vec_env import _layers


class RawSteps:
    """`obs`, `rewards` and `next_obs` are those of the latest step."""

    def __init__(self, normalizer: VecNormalize, spec: EnvSpec) -> None:
        self._normalizer, self._encode = normalizer, spec.observations.encode
        self._stack = stacker(normalizer._raw_space)
        self.scales = Scales(normalizer, spec.observations)
        self.obs = self.rewards = self.next_obs = np.empty(0)

    @classmethod
    def of(cls, env: VecEnv, spec: EnvSpec) -> Self | None:
        """None unless the env ends in our own normaliser: what a later wrapper does to a step can't be repeated."""
        normalizer, layers = find_normalizer(env), list(_layers(env))
        if normalizer is None or type(normalizer) is not VecNormalize:
            return None
        outside = layers[: layers.index(normalizer)]
        is_last = all(is_ours(type(layer)) and not layer._alters_observations() for layer in outside)
        return cls(normalizer, spec) if is_last else None

    def advance(self) -> None:
        """Call it after each reset and step."""
        normalizer = self._normalizer
        # A copy, since an env may write its next observations into the same array.
        self.obs, self.next_obs = self.next_obs, self._encode(normalizer._raw_obs).copy()
        self.rewards = normalizer._raw_rewards

    def last_observations(self, index: int) -> Any:
        """A batch of one: the terminal observation of this env's latest episode."""
        return self._stack([self._normalizer._raw_last_obs[index]])

    def restore(self, collector: State) -> None:
        """A checkpoint of version 1 has only the normalised observations."""
        raw = collector.get("raw_inputs")
        self.next_obs = self.scales.undo(np.array(collector["inputs"])) if raw is None else raw
