"""`Collector`: encoded observations, action masks, transitions, finished episodes and checks for NaN."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from baselines._entrance.foreign_normalizers import AdoptedNormalizer
from baselines._entrance.masks import last_mask, with_masks
from baselines._entrance.spec import EnvSpec, find_normalizer
from baselines._envs.spaces import stacker
from baselines._errors import UsageError
from baselines._kernels import kernels
from baselines._storage.state_file import State
from baselines._training.backlog import Backlog
from baselines._training.episodes import Episode
from baselines._training.finite import check_step, non_finite
from baselines._training.infos import storable_part
from baselines._training.raw_steps import RawSteps
from baselines.bench._monitors import episode_in
from baselines.common.vec_env import VecEnv
from baselines.common.vec_env._base import ONLY_RESET, _infos_of_observations, _only_reset


class Ending(NamedTuple):
    """An episode's end in the latest step."""

    env_index: int
    is_cut_short: bool
    """Whether the value of the episode's last state counts."""
    info: dict[str, Any]


class Collector:
    """Steps a vector env with any acting function, and gives its transitions.

    `obs` are the current observations as networks take them, `mask` their action masks if those are on, and `starts`
    tells which of them begin an episode.

    Args:
        env: A VecEnv. Give `begin` the observations of its first reset.
        spec: That of the env.
        to_env: Turns samples into the env's actions. By default `spec.actions.to_env`.
        bootstrap_time_limits: Whether an episode that is cut short is still not terminal.
        keeps_raw: Whether transitions are those from before a `VecNormalize`, for a replay that has `raw.scales`.
        checks_each_step: Whether each step is checked for NaN.
    """

    def __init__(
        self,
        env: VecEnv,
        spec: EnvSpec,
        to_env: Callable[[np.ndarray], Any] | None = None,
        *,
        bootstrap_time_limits: bool = True,
        keeps_raw: bool = False,
        checks_each_step: bool = True,
    ) -> None:
        self.env, self.spec, self.to_env = env, spec, to_env or spec.actions.to_env
        self.raw = RawSteps.of(env, spec) if keeps_raw else None
        self._bootstrap_time_limits, self._checks_each_step = bootstrap_time_limits, checks_each_step
        self._normalizer = find_normalizer(env)
        # The stand-in for another package's normaliser changes no step, and so keeps no raw one.
        self._own_normalizer = None if isinstance(self._normalizer, AdoptedNormalizer) else self._normalizer
        self._step: Callable[[Any], Any] = env.step
        self._encode, self._stack = spec.observations.encode, stacker(env.observation_space)
        self.episodes: list[Episode] = []
        """Those that have finished since `take_episodes`."""
        self.obs: Any = None
        self.mask: Any = None
        self.starts = np.ones(env.num_envs, bool)
        self.infos: Sequence[dict[str, Any]] = ()
        self.gives_infos = False
        """Whether transitions have the column infos, and always an episode's true last observation."""
        self.count = 0
        """The steps of each env so far."""
        self._backlog = Backlog(env.num_envs) if env._resets_late else None

    def begin(self, obs: Any) -> None:
        """Go on from the observations that a reset gave."""
        check_step(self.env, obs, np.zeros(self.env.num_envs), self.count)
        self._backlog = self._backlog and Backlog(self.env.num_envs)
        self.obs, self.starts = self._encode(obs), np.ones(self.env.num_envs, bool)
        if self.raw is not None:
            self.raw.advance()
        if self.spec.masks_actions:
            self.mask = self._mask_in(obs, self.env.reset_infos)

    def steps(self, act: Callable[[np.ndarray], Any], count: int) -> Iterator[dict[str, Any]]:
        """`count` transitions of each env, one step at a time, with the columns that `Replay.add` takes.

        `raw_rewards` are always those from before a `VecNormalize`, though not from before another package's.

        `act(obs)` gives samples, or those and a dict of further columns, each with a row for each env.
        """
        for _ in self.turns(count):
            chosen = act(self.obs)
            step = self.take(chosen[0], **chosen[1]) if type(chosen) is tuple else self.take(chosen)
            if step is not None:
                yield step

    def take(self, samples: np.ndarray, **columns: Any) -> dict[str, Any] | None:
        """One of `steps`, for each of `turns`. None while an env that spends a step on each reset is behind."""
        raw = self.raw
        obs = None if raw else self.obs.copy()  # an env may write its next observations into the same array
        rewards, endings = self.step(self.to_env(samples))
        next_obs, is_terminal, next_mask = self.obs, self.starts, self.mask
        if raw:
            obs, rewards, next_obs = raw.obs, raw.rewards, raw.next_obs
        if endings:
            next_obs, is_terminal = next_obs.copy(), np.array(is_terminal, bool)
            next_mask = None if next_mask is None else next_mask.copy()
        for ending in endings:
            if ending.is_cut_short or self.gives_infos or "terminal_observation" in ending.info:
                next_obs[ending.env_index] = self.last_obs(ending, ending.is_cut_short, is_raw=raw is not None)
            is_terminal[ending.env_index] = not ending.is_cut_short
            if next_mask is not None:
                next_mask[ending.env_index] = last_mask(self.spec, self.env, ending.env_index, ending.info)
        step = {"obs": obs, "actions": samples, "rewards": rewards, "next_obs": next_obs, "next_mask": next_mask}
        if self.gives_infos:
            step["infos"] = list(self.infos)
        step["raw_rewards"] = rewards if self._own_normalizer is None else self._own_normalizer._raw_rewards
        return self.in_line(step | {"is_terminal": is_terminal, "is_last": self.starts, **columns})

    def step(self, actions: Any) -> tuple[np.ndarray, Sequence[Ending]]:
        """Pass the env its own actions. It gives the rewards and the episodes that ended."""
        obs, rewards, dones, infos = self._step(actions)
        self.obs = encoded = self._encode(obs)
        self.starts, self.infos = dones, infos
        self.count += 1
        if self._checks_each_step and not kernels.are_finite(rewards, encoded):
            check_step(self.env, obs, rewards, self.count)
        if self.raw is not None:
            self.raw.advance()
        if self.mask is not None:
            self.mask = self._mask_in(obs, _infos_of_observations(self.env, dones, infos))
        if any(dones.tolist() if type(dones) is np.ndarray else dones):
            return rewards, [self._note_end(index, infos[index]) for index in np.flatnonzero(dones).tolist()]
        return rewards, ()

    @property
    def only_reset(self) -> np.ndarray:
        """Which envs did nothing but reset in the latest step. To those who don't ask, that was an episode."""
        return _only_reset(self.starts, self.infos)

    def turns(self, count: int) -> Iterable[Any]:
        """Step once for each of these, and `in_line` gives `count` steps."""
        return range(count) if self._backlog is None else _until(self._backlog, self._backlog.steps_given + count)

    def in_line(self, step: dict[str, Any]) -> dict[str, Any] | None:
        """For the columns of the latest step, those of a real step of each env, or None while one has none."""
        return step if self._backlog is None else self._backlog.exchange(step, self.only_reset)

    @staticmethod
    def pack(steps: Any) -> State:
        """A copy of what a subclass's `collect` gives, as plain values that can be sent and saved."""
        columns: dict[str, list[Any]] = {}
        for step in steps:
            for name, value in step.items():
                if value is not None:  # an env may write its next step into the same objects
                    copy = [storable_part(x, keeps_dtypes=True) for x in value] if name == "infos" else np.array(value)
                    columns.setdefault(name, []).append(copy)
        return {name: rows if name == "infos" else np.stack(rows) for name, rows in columns.items()}

    @staticmethod
    def join(packs: Sequence[State]) -> Any:
        """What `collect` would give for the envs of all these together."""
        columns: dict[str, Any] = {
            name: np.concatenate([pack[name] for pack in packs], axis=1) for name in packs[0].keys() - {"infos"}
        }
        if "infos" in packs[0]:
            columns["infos"] = [[*chain(*parts)] for parts in zip(*(pack["infos"] for pack in packs), strict=True)]
        return [dict(zip(columns, step, strict=True)) for step in zip(*columns.values(), strict=True)]

    def take_episodes(self) -> list[Episode]:
        episodes, self.episodes = self.episodes, []
        return episodes

    def last_obs(self, ending: Ending, must_be_finite: bool = True, is_raw: bool = False) -> np.ndarray:
        """The encoded observation on which an episode ended."""
        try:
            shown = ending.info["terminal_observation"]
            batch = self.raw.last_observations(ending.env_index) if is_raw and self.raw else self._stack([shown])
            last = self._encode(batch).reshape(self.obs.shape[1:])
        except (LookupError, ValueError) as error:
            if self.gives_infos:
                raise UsageError(
                    "hindsight needs the goal that an episode's last step achieved, but its info has no "
                    "terminal_observation that fits the observation space. Let your vector env provide it."
                ) from error
            raise UsageError(
                "An episode was cut short, but its info has no terminal_observation that fits the observation "
                "space. Let your vector env or its wrappers provide it, or set bootstrap_time_limits to False."
            ) from error
        if not must_be_finite:
            return np.nan_to_num(last, posinf=0, neginf=0)  # a terminal state has no value, but 0 times NaN is NaN
        for value in last[~np.isfinite(last)][:1]:
            raise non_finite("last observation", value, ending.env_index, self.count)
        return last

    def get_state(self) -> State:
        state = {"inputs": self.obs, "allowed": self.mask, "starts": np.array(self.starts), "steps": self.count}
        state |= {"raw_inputs": self.raw.next_obs} if self.raw else {}
        return state | ({"backlog": self._backlog.get_state()} if self._backlog else {})

    def set_state(self, state: State) -> None:
        self.obs, self.mask, self.starts, self.count = (state[k] for k in ("inputs", "allowed", "starts", "steps"))
        if self.raw is not None:
            self.raw.restore(state)
        if self._backlog and "backlog" in state:
            self._backlog.set_state(state["backlog"])

    def _show_steps_to(self, watch: Callable[[Any, Any], None]) -> None:
        """`watch(dones, infos)` then sees each step. A run that doesn't ask pays nothing."""
        step = self._step

        def watched(actions: Any) -> Any:
            result = step(actions)
            watch(result[2], result[3])
            return result

        self._step = watched

    def _mask_in(self, obs: Any, infos: Sequence[dict[str, Any]]) -> np.ndarray:
        return self.spec.actions.allowed_in(with_masks(self.spec, self.env, obs, infos))

    def _note_end(self, index: int, info: dict[str, Any]) -> Ending:
        # An Atari game can also end during the steps that its reset takes.
        for last in () if ONLY_RESET in info else (info, self.env.reset_infos[index]):
            if (episode := episode_in(last)) is not None:
                total, length = float(episode["r"]), int(episode["l"])
                self.episodes.append(Episode(self.count, total, length, time.time(), dict(last), index))
        return Ending(index, self._bootstrap_time_limits and bool(info.get("TimeLimit.truncated")), info)


def _until(backlog: Backlog, steps: int) -> Iterator[None]:
    while backlog.steps_given < steps:
        yield
