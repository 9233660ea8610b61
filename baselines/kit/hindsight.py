"""Hindsight experience replay (Andrychowicz et al., 2017, arXiv:1707.01495) for any algorithm with a `Replay`."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces

from baselines._entrance.goals import GoalJudge, goal_space_in
from baselines._entrance.spec import EnvSpec, find_normalizer
from baselines._envs.spaces import layout
from baselines._errors import UsageError
from baselines._replay.episodes import EpisodePlaces, GoalStrategy
from baselines._replay.infos import Infos, InfoStore
from baselines._replay.table import Column, Table
from baselines._storage.state_file import State
from baselines._training.infos import is_success
from baselines._training.raw_steps import RawSteps
from baselines.common.vec_env import VecEnv, VecFrameStack
from baselines.common.vec_env.vec_env import _layers
from baselines.kit.replay import Replay, Transitions

Hindsight: TypeAlias = Literal["future", "final", "episode"] | bool | None
"""The annotation of the option. True means future."""

_GOALS = ("achieved_goal", "desired_goal")


class Goals(GoalJudge):
    """The env's judge, and the columns of the two goals in an encoded observation, flattened by the env or not."""

    def __init__(self, env: VecEnv, spec: EnvSpec) -> None:
        normalizer = find_normalizer(env)
        space = spec.dict_space or (normalizer._raw_space if normalizer else spec.observation_space)
        if any(isinstance(layer, VecFrameStack) for layer in _layers(env)):
            raise UsageError("hindsight needs the goals as the env gave them. Leave out frame_stack.")
        if not (isinstance(space, spaces.Dict) and set(_GOALS) <= set(space.keys())):
            raise UsageError(
                "hindsight needs a goal env, whose observations are a Dict with achieved_goal and desired_goal, and "
                f"this env has {layout(space)}. Leave out hindsight, or any wrapper that hides those keys."
            )
        if normalizer is not None and RawSteps.of(env, spec) is None:
            raise UsageError(
                "hindsight needs the goals from before they were normalised. Use baselines' own VecNormalize, as the "
                "outermost wrapper."
            )
        super().__init__(env, goal_space_in(space), "leave out hindsight")
        self.achieved, self.desired = (slice(spec.keys[key].start, spec.keys[key].end) for key in _GOALS)


def check_one_step(n_step: int) -> None:
    if n_step > 1:
        raise UsageError(
            f"n_step is {n_step}, but with hindsight the later steps pursued another goal. Set n_step to 1."
        )


class HindsightReplay(Replay):
    """A `Replay` in whose batches `replay_k` of every `replay_k` + 1 transitions pursue a goal of their own episode.

    `Run.replay` makes one. `add` also needs each step's `infos`, and `rng` draws the goals.
    """

    COLUMNS: Mapping[str, Column] = {"is_at_goal": Column((), bool), **EpisodePlaces.COLUMNS}
    """Those that `extras` must have."""

    def __init__(
        self, *args: Any, goals: Goals, strategy: GoalStrategy, replay_k: float, rng: np.random.Generator
    ) -> None:
        super().__init__(*args)
        self._goals, self._strategy, self._replay_k, self._rng = goals, strategy, replay_k, rng
        self._episodes = EpisodePlaces(self.table, self.num_envs)
        self._info_table = Table(self.table.capacity, {})
        self._infos = InfoStore(self._info_table)
        self._signs = 0
        """The steps which showed that an end depends on the goal, less those which showed that it doesn't."""
        self._has_warned = False

    def add(self, **step: Any) -> None:
        self._info_table.added = self.table.added + self.num_envs  # in step even after the judge has raised
        self._infos.add(step["infos"])
        achieved = step["next_obs"][:, self._goals.achieved]
        if self._episodes.places[0] == 0:
            self._try_goals(step, achieved)
        if self._scales is not None:  # a goal that the env never varies would otherwise be normalised to 0
            relabelled = step["next_obs"].copy()
            relabelled[:, self._goals.desired] = achieved
            self._scales.observe(relabelled)
        super().add(**step, **self._episodes.next_rows(), is_at_goal=self._is_at_goal(step, achieved))
        self._episodes.advance(step["is_last"])

    def begin(self, obs: Any = None) -> None:
        super().begin(obs)
        self._episodes.end_all()

    def suitable_n_step(self) -> int:
        return 1

    def transitions(self, slots: np.ndarray, gamma: float, n_step: int = 1) -> Transitions:
        check_one_step(n_step)
        table, goals, flat = self.table, self._goals, slots.ravel()
        obs, next_obs = self._stored_obs(flat, "obs"), self._stored_obs(flat, "next_obs")
        rewards, is_terminal = table["rewards"].take(flat), table["is_terminal"].take(flat)
        chosen, sources = self._episodes.goal_slots(self._rng, self._strategy, self._replay_k, flat)
        if len(sources):
            achieved, goal = next_obs[chosen, goals.achieved], self._stored_obs(sources, "next_obs")[:, goals.achieved]
            obs[chosen, goals.desired] = next_obs[chosen, goals.desired] = goal
            infos = self._infos.at(flat[chosen])
            rewards[chosen] = goals.rewards(achieved, goal, infos)
            if self._signs > 0:
                is_terminal[chosen] &= ~table["is_at_goal"].take(flat[chosen])  # a fall would have come with any goal
                is_terminal[chosen] |= (
                    goals.terminations(achieved, goal, infos)
                    if goals.judges_termination
                    else self._pays_as_reached(rewards[chosen], achieved, infos)
                )
        if self._scales is not None:
            obs, next_obs = self._scales.standardize(obs), self._scales.standardize(next_obs)
            rewards = rewards * self._scales.reward_factor
        masks = table["next_mask"][flat] if "next_mask" in table.columns else None
        columns = obs, table["actions"].take(flat, axis=0), rewards, np.float32(gamma) * ~is_terminal, next_obs, masks
        return Transitions(*(x if x is None else x.reshape(*slots.shape, *x.shape[1:]) for x in columns))

    def get_state(self) -> State:
        own = {"infos": self._infos.get_state(), "places": self._episodes.places.copy(), "signs": self._signs}
        return super().get_state() | own

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._infos.set_state(state["infos"])
        self._episodes.places, self._signs = np.array(state["places"]), state["signs"]

    def _follow_take_over(self, states: Sequence[State], sources: np.ndarray, slots: np.ndarray) -> None:
        self._infos.take_over([state["infos"] for state in states], sources, slots)
        self._episodes.rebuild(self.table["is_last"][: len(self)])
        self._signs = sum(state["signs"] for state in states)

    def _newest_infos(self) -> Infos:
        return self._infos.at(self._info_table.newest_slots(self.num_envs))

    def _try_goals(self, step: dict[str, Any], achieved: np.ndarray) -> None:
        """Find out what reaching a goal brings, since the env may not show that for a long time."""
        goals, infos = self._goals, self._newest_infos()
        if self._scales is not None:
            self._scales.expect_rewards(goals.rewards(achieved, achieved, infos))
        if goals.judges_termination and not self._signs:
            self._signs += int(goals.terminations(achieved, achieved, infos).sum())
        paid, computed = step["rewards"], goals.rewards(achieved, step["next_obs"][:, goals.desired], infos)
        if not (self._has_warned or np.allclose(paid, computed, rtol=1e-2, atol=1e-6)):
            self._has_warned = True
            warnings.warn(
                f"A step paid {paid}, and compute_reward gives {computed} for it, so new goals are rewarded otherwise "
                "than the env's own. Let compute_reward give the whole reward, also in any wrapper that changes it.",
                stacklevel=2,
            )

    def _is_at_goal(self, step: dict[str, Any], achieved: np.ndarray) -> Any:
        """It also counts the signs. With compute_terminated, only terminal steps need an answer."""
        goals, is_terminal = self._goals, np.asarray(step["is_terminal"], bool)
        if goals.judges_termination:
            if not is_terminal.any():
                return False
            self._signs += int(is_terminal.sum())
            return goals.terminations(achieved, step["next_obs"][:, goals.desired], self._newest_infos())
        said = [is_success(info) for info in step["infos"]]
        if None in said:
            is_paid = self._pays_as_reached(step["rewards"], achieved, self._newest_infos())
            said = [paid if word is None else word for word, paid in zip(said, is_paid, strict=True)]
        self._signs += int(np.where(is_terminal, 1, -1) @ np.array(said))
        return said

    def _pays_as_reached(self, rewards: np.ndarray, achieved: np.ndarray, infos: Infos) -> np.ndarray:
        return np.isclose(rewards, self._goals.rewards(achieved, achieved, infos), atol=0)
