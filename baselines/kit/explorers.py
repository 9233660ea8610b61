"""Collectors that explore with a policy by themselves, so that actors can run them. Their steps suit a replay."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from baselines._entrance.foreign_normalizers import refuse_hidden_rewards
from baselines._envs.acting import cleared, takes_reward, with_reward
from baselines._envs.exploration import epsilon_greedy
from baselines._replay.table import Column
from baselines._storage.state_file import State
from baselines.common.vec_env import VecEnv
from baselines.kit.collector import Collector
from baselines.kit.policies import masked
from baselines.kit.sde import HeldNoise


class Explorer(Collector):
    """Samples a feed-forward policy's actions. With `noise_period`, that of gSDE keeps its noise for so many steps."""

    def __init__(
        self, env: VecEnv, policy: Any, rng: np.random.Generator, *, noise_period: int | None = None, **options: Any
    ) -> None:
        super().__init__(env, policy.spec, policy.actions.to_env, keeps_raw=True, **options)
        self.policy, self.rng = policy, rng
        self._noise = HeldNoise(policy, rng, noise_period) if noise_period else None

    def collect(self, count: int, random_steps: int = 0) -> Iterator[dict[str, Any]]:
        """`count` steps of each env, of which the first `random_steps` have uniform actions."""
        yield from self.steps(lambda obs: self.policy.uniform(self.rng, len(obs)), min(random_steps, count))
        act = self._noise.act if self._noise else lambda obs: self.policy.act(obs, self.rng)
        yield from self.steps(act, max(count - random_steps, 0))

    def get_state(self) -> State:
        return super().get_state() | ({"noise": self._noise.get_state()} if self._noise else {})

    def set_state(self, state: State) -> None:
        super().set_state(state)
        if self._noise:
            self._noise.set_state(state["noise"])


class QExplorer(Collector):
    """Takes epsilon-greedy actions of a `QPolicy`. A recurrent one's steps have the column memory, from before them.

    With `notes_values` they also have `VALUES`, from which first priorities follow: the policy's output for the action,
    and its highest for the next observation. The policy then has to give whole Q-values.

    A policy that `takes_reward` gets each reward from before a `VecNormalize`, and its steps have `REWARD`.
    """

    VALUES = {"q_taken": Column(), "next_value": Column()}  # noqa: RUF012
    REWARD = {"fed_reward": Column()}  # noqa: RUF012

    def __init__(
        self, env: VecEnv, policy: Any, rng: np.random.Generator, *, notes_values: bool = False, **options: Any
    ) -> None:
        super().__init__(env, policy.spec, policy.actions.to_env, keeps_raw=True, **options)
        self.policy, self.rng, self._notes_values = policy, rng, notes_values
        self.state, self._feeds_rewards = self._zeros(), takes_reward(policy)
        if self._feeds_rewards:
            refuse_hidden_rewards(env)
        self._ahead: tuple[np.ndarray, Any] | None = None
        """The outputs for `obs`, if the last step's next_value has needed them."""

    def collect(self, count: int, epsilon: Any) -> Iterator[dict[str, Any]]:
        """`count` steps of each env. `epsilon` is one rate, or one for each env."""
        self._ahead = None  # the weights have changed
        for _ in self.turns(count):
            scores, memory = self._ahead or self._outputs(self.obs)
            actions = epsilon_greedy(masked(scores, self.mask), epsilon, self.rng)
            columns = {"q_taken": scores[np.arange(len(actions)), actions]} if self._notes_values else {}
            if memory is not None:
                columns["memory"], self.state = self.state[:, : memory.shape[1]], self.policy.remember(memory, actions)
            step = self.take(actions, **columns)
            if memory is not None and any(self.starts):
                self.state = cleared(self.state, self.starts)
            if step is not None:
                yield step

    def in_line(self, step: dict[str, Any]) -> dict[str, Any] | None:
        if self._feeds_rewards:
            self.state = with_reward(self.state, step["raw_rewards"])
            step["fed_reward"] = self.state[:, -1]
        if self._notes_values:
            following, has_ends = self.obs, any(self.starts)
            if has_ends:
                following = self.raw.scales.standardize(step["next_obs"].copy()) if self.raw else step["next_obs"]
            outputs = self._outputs(following)
            step["next_value"] = masked(outputs[0], step["next_mask"]).max(axis=1)
            self._ahead = None if has_ends else outputs
        return super().in_line(step)

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        self.state = self._zeros()

    def get_state(self) -> State:
        return super().get_state() | {"state": self.state}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.state = state["state"]

    def _zeros(self) -> np.ndarray:
        return np.zeros((self.env.num_envs, self.policy.state_width), np.float32)

    def _outputs(self, obs: np.ndarray) -> tuple[np.ndarray, Any]:
        return self.policy.outputs(obs, self.state) if self.policy.state_width else (self.policy.outputs(obs), None)
