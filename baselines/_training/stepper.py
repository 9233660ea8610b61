"""Stepping the training env: encoded observations, action masks, finished episodes and checks for NaN."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines._envs.masks import with_masks
from baselines._envs.monitors import episode_in
from baselines._envs.spaces import stacker
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines._training.backlog import Backlog
from baselines._training.episodes import Episode
from baselines._training.finite import check_step, non_finite
from baselines._training.raw_steps import RawSteps
from baselines.common.vec_env import VecEnv
from baselines.common.vec_env.vec_env import ONLY_RESET, _infos_of_observations, _only_reset

_FEW_NUMBERS = 32


class Ending(NamedTuple):
    env_index: int
    is_cut_short: bool
    """Whether the value of the episode's last state counts."""
    info: dict[str, Any]


class Stepper:
    """`inputs` are the current observations as networks take them. `allowed` are their masks, if masks are on.

    `raw`, if given, follows each step.
    """

    def __init__(
        self,
        env: VecEnv,
        interface: EnvSpec,
        bootstrap_time_limits: bool,
        checks_each_step: bool,
        raw: RawSteps | None = None,
    ) -> None:
        self._env, self._interface, self.raw = env, interface, raw
        self._bootstrap_time_limits, self._checks_each_step = bootstrap_time_limits, checks_each_step
        self._step, self._encode, self._stack = env.step, interface.observations.encode, stacker(env.observation_space)
        self._episodes: list[Episode] = []
        self.inputs: Any = None
        self.allowed: Any = None
        self.starts = np.ones(env.num_envs, bool)
        self.infos: Sequence[dict[str, Any]] = ()
        self.steps = 0
        """Of each env."""
        self._backlog = Backlog(env.num_envs) if env._resets_late else None

    def begin(self, obs: Any) -> None:
        """Go on from the observations that a reset gave."""
        check_step(self._env, obs, np.zeros(self._env.num_envs), self.steps)
        self._backlog = self._backlog and Backlog(self._env.num_envs)
        self.inputs, self.starts = self._encode(obs), np.ones(self._env.num_envs, bool)
        if self.raw is not None:
            self.raw.advance()
        if self._interface.masks_actions:
            self.allowed = self._allowed(obs, self._env.reset_infos)

    def get_state(self) -> State:
        state = {"inputs": self.inputs, "allowed": self.allowed, "starts": np.array(self.starts), "steps": self.steps}
        state |= {"raw_inputs": self.raw.next_inputs} if self.raw else {}
        return state | ({"backlog": self._backlog.get_state()} if self._backlog else {})

    def set_state(self, state: State) -> None:
        self.inputs, self.allowed, self.starts, self.steps = (
            state[k] for k in ("inputs", "allowed", "starts", "steps")
        )
        if self.raw is not None:
            self.raw.restore(state)
        if self._backlog and "backlog" in state:
            self._backlog.set_state(state["backlog"])

    @property
    def only_reset(self) -> np.ndarray:
        """Which envs did nothing but reset in the latest step. To those who don't ask, that was an episode."""
        return _only_reset(self.starts, self.infos)

    def turns(self, steps: int) -> Iterable[Any]:
        """Step once for each of these, and `in_line` gives this many steps."""
        return range(steps) if self._backlog is None else self._until(self._backlog, self._backlog.steps_given + steps)

    def in_line(self, step: dict[str, Any]) -> dict[str, Any] | None:
        """For the columns of the latest step, those of a real step of each env, or None while one has none."""
        return step if self._backlog is None else self._backlog.exchange(step, self.only_reset)

    @staticmethod
    def _until(backlog: Backlog, steps: int) -> Iterator[None]:
        while backlog.steps_given < steps:
            yield

    def step(self, actions: Any) -> tuple[np.ndarray, Sequence[Ending]]:
        """The rewards, and the episodes that ended. `starts` is then true for those envs."""
        obs, rewards, dones, infos = self._step(actions)
        self.inputs = inputs = self._encode(obs)
        self.starts, self.infos = dones, infos
        self.steps += 1
        if self._checks_each_step and not math.isfinite(_checksum(rewards) + _checksum(inputs)):
            check_step(self._env, obs, rewards, self.steps)
        if self.raw is not None:
            self.raw.advance()
        if self.allowed is not None:
            self.allowed = self._allowed(obs, _infos_of_observations(self._env, dones, infos))
        if any(dones.tolist() if type(dones) is np.ndarray else dones):
            return rewards, [self._note_end(index, infos[index]) for index in np.flatnonzero(dones).tolist()]
        return rewards, ()

    def take_episodes(self) -> list[Episode]:
        """Those that have finished since the last call."""
        episodes, self._episodes = self._episodes, []
        return episodes

    def last_input(self, ending: Ending, must_be_finite: bool = True, raw: RawSteps | None = None) -> np.ndarray:
        """The encoded observation on which an episode ended."""
        try:
            shown = ending.info["terminal_observation"]
            batch = raw.last_observations(ending.env_index) if raw else self._stack([shown])
            last = self._encode(batch).reshape(self.inputs.shape[1:])
        except (LookupError, ValueError) as error:
            raise UsageError(
                "An episode was cut short, but its info has no terminal_observation that fits the observation "
                "space. Let your vector env or its wrappers provide it, or set bootstrap_time_limits to False."
            ) from error
        if not must_be_finite:
            return np.nan_to_num(last, posinf=0, neginf=0)  # a terminal state has no value, but 0 times NaN is NaN
        for value in last[~np.isfinite(last)][:1]:
            raise non_finite("last observation", value, ending.env_index, self.steps)
        return last

    def _allowed(self, obs: Any, infos: Sequence[dict[str, Any]]) -> np.ndarray:
        return self._interface.actions.allowed_in(with_masks(self._interface, self._env, obs, infos))

    def _note_end(self, index: int, info: dict[str, Any]) -> Ending:
        # An Atari game can also end during the steps that its reset takes.
        for episode in map(episode_in, () if ONLY_RESET in info else (info, self._env.reset_infos[index])):
            if episode is not None:
                self._episodes.append(Episode(self.steps, float(episode["r"]), int(episode["l"]), time.time()))
        return Ending(index, self._bootstrap_time_limits and bool(info.get("TimeLimit.truncated")), info)


def _checksum(numbers: Any) -> float:
    """The quickest figure that is not finite if one of the numbers isn't."""
    if type(numbers) is np.ndarray and numbers.size <= _FEW_NUMBERS:
        return sum(numbers.ravel().tolist())
    return np.vdot(numbers, numbers)
