"""Envs that take turns in this process."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from baselines._envs.adapter import simulator_of
from baselines._envs.conformity import ObservationCheck
from baselines._envs.drawing import draw
from baselines._envs.old_protocol import as_gymnasium_env
from baselines._envs.slips import is_regular, name_of, one_number, plain_reset, plain_step
from baselines._envs.snapshot import Checksums
from baselines._envs.spaces import ARRAY_SPACES, layout, one_for_each_env, stacker
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe, recipe_of
from baselines._storage.state_file import State
from baselines.bench._monitors import monitor_files_of
from baselines.common.vec_env._base import AlreadySteppingError, NotSteppingError, Step, VecEnv
from baselines.common.vec_env._episode_record import MAX_ACTIONS, EpisodeRecord, Outcome, origin_of

__all__ = ["DummyVecEnv"]


class DummyVecEnv(VecEnv):
    """Steps its envs one after another: the fastest way for cheap envs, and the easiest to debug."""

    def __init__(self, env_fns: Sequence[Callable[[], Any]]) -> None:
        self.envs: list[Any] = []
        simulators: set[int] = set()
        try:
            for make in _checked_env_fns(env_fns, "DummyVecEnv"):
                env = as_gymnasium_env(make())
                if id(simulator_of(env)) in simulators:
                    raise UsageError("Several of the functions gave the same env object. Let each make a new one.")
                simulators.add(id(simulator_of(env)))
                self.envs.append(env)
            _check_same_spaces([(env.observation_space, env.action_space) for env in self.envs])
        except BaseException:
            DummyVecEnv.close_extras(self)
            raise
        first = self.envs[0]
        super().__init__(len(self.envs), first.observation_space, first.action_space)
        self.spec = first.unwrapped.spec
        self._stack = stacker(self.observation_space)
        self._check = ObservationCheck(self.observation_space, name_of(first))
        self._check.lets_any_shape_pass = True  # a wrapper of the user's may yet put it right
        self._is_checking = True
        """Until a step and all before it were regular."""
        is_array = isinstance(self.action_space, ARRAY_SPACES)
        self._batch_shape = (self.num_envs, *self.action_space.shape) if is_array else None
        # An env may change its action in place.
        self._copy_action: Any = _copied if not is_array else np.array if self.action_space.shape else None
        self._actions: Any = None
        self._records: list[EpisodeRecord] = []
        self._checksums: Checksums = {}
        self._latest: Any = None
        self._none_ended = np.zeros(self.num_envs, bool)

    def reset(self, seed: int | None = None) -> Any:
        self._actions = None
        self._latest = [self._reset_env(i, None if seed is None else seed + i) for i in range(self.num_envs)]
        return self._stack([self._check(obs) for obs in self._latest])

    def step_async(self, actions: Any) -> None:
        if self._actions is not None:
            raise AlreadySteppingError
        is_batch = type(actions) is np.ndarray and actions.shape == self._batch_shape
        self._actions = actions if is_batch else _batched(actions, self.num_envs, self.action_space)

    def step_wait(self) -> Step:
        actions, self._actions = self._actions, None
        if actions is None:
            raise NotSteppingError
        observations, rewards, dones, infos = [], [], [], []
        records, is_checking, copy_action = self._records, self._is_checking, self._copy_action
        for index, env in enumerate(self.envs):
            action = actions[index]
            if records and len(kept := records[index].actions) < MAX_ACTIONS:
                kept.append(copy_action(action) if copy_action else action)
            result = env.step(action)
            obs, reward, terminated, truncated, info = self._plain(result, env) if is_checking else result
            done = True if terminated or truncated else False  # noqa: SIM210 (spares every step a call)
            if done:
                # Copies, because an env may write its next observation and info into the same objects.
                last = copy.deepcopy(self._check(obs) if is_checking else obs)
                info = {**(info or {}), "terminal_observation": last, "TimeLimit.truncated": not terminated}
                if records:
                    records[index].note_end()
                obs, self.reset_infos[index] = plain_reset(env, seed=None)
            observations.append(obs)
            rewards.append(reward)
            dones.append(done)
            infos.append(info)
        self._latest = observations
        if is_checking:
            observations = [self._check(obs) for obs in observations]
            self._is_checking = self._check.is_needed
        ended = np.array(dones, bool) if True in dones else self._none_ended.copy()
        try:
            paid = np.fromiter(rewards, np.float32, len(rewards))
        except (TypeError, ValueError):
            paid = np.array([one_number(reward, "reward", self.envs[0]) for reward in rewards], np.float32)
        return self._stack(observations), paid, ended, infos

    def get_images(self) -> Sequence[np.ndarray]:
        return [draw(env) for env in self.envs]

    def close_extras(self) -> None:
        with contextlib.ExitStack() as closing:  # an env that fails to close doesn't keep the others open
            for env in reversed(self.envs):
                closing.callback(env.close)

    def _plain(self, result: Any, env: Any) -> Any:
        if is_regular(result):
            return result
        self._check.is_needed = True
        return plain_step(result, env)

    def _reset_env(self, index: int, seed: int | None) -> Any:
        if self._records:
            self._records[index].note_reset(seed)
        obs, self.reset_infos[index] = plain_reset(self.envs[index], seed=seed)
        if self._records:
            self._records[index].origin.note_start()
        return obs

    def _insist_on_shapes(self) -> None:
        self._check.lets_any_shape_pass, self._is_checking = False, True

    def _record_episodes(self) -> None:
        origins = [record.origin for record in self._records] or [origin_of(env, self._checksums) for env in self.envs]
        self._records = [EpisodeRecord(env, origin) for env, origin in zip(self.envs, origins, strict=True)]

    def _get_env_states(self) -> list[State] | None:
        self._checksums.clear()
        latest = self._latest or [None] * self.num_envs  # there was no reset yet, or a subclass does its own stepping
        states = [record.get_state(obs) for record, obs in zip(self._records, latest, strict=True)]
        self._checksums.clear()
        return states

    def _set_env_states(self, states: list[State]) -> Outcome:
        self._checksums.clear()
        replays = [record.set_state(state) for record, state in zip(self._records, states, strict=True)]
        results = [result for result in replays if result is not None]
        if len(results) == self.num_envs:
            self._latest, self.reset_infos[:] = zip(*results, strict=True)
        lost = dict.fromkeys(name for record in self._records for name in record.lost)
        return Outcome(len(results) == self.num_envs, list(lost))

    def _apply(self, function: Callable[[Any], Any], indices: list[int]) -> list[Any]:
        return [function(self.envs[index]) for index in indices]

    def _change(self, function: Callable[[Any], Any], indices: list[int]) -> list[Any]:
        results = self._apply(function, indices)
        for index in indices if self._records else ():
            self._records[index].note_change()
        return results

    def _recipe(self) -> EnvRecipe | None:
        return recipe_of(self.envs[0])

    def _monitor_files(self) -> list[str | None]:
        return [file for env in self.envs for file in monitor_files_of(env)]


def _checked_env_fns(env_fns: Any, class_name: str) -> list[Callable[[], Any]]:
    functions = list(env_fns) if isinstance(env_fns, Iterable) else []
    if not functions or not all(map(callable, functions)):
        raise UsageError(f"{class_name} needs a list of functions that each make an env: [lambda: env].")
    return functions


def _check_same_spaces(pairs: Sequence[tuple[Space, Space]]) -> None:
    if len({(layout(observation_space), layout(action_space)) for observation_space, action_space in pairs}) > 1:
        raise UsageError("The envs have different spaces. Put only envs of one kind in a vector env.")


def _copied(action: Any) -> Any:
    """`copy.deepcopy`, which is slow, for the usual parts of a Dict."""
    if type(action) is dict:
        return {key: _copied(part) for key, part in action.items()}
    if isinstance(action, np.generic):
        return action
    return action.copy() if type(action) is np.ndarray else copy.deepcopy(action)


def _batched(actions: Any, num_envs: int, space: Any) -> Any:
    """One action for each env. A single env also takes its action bare."""
    if not (is_array := isinstance(space, ARRAY_SPACES)):
        actions = one_for_each_env(space, actions, num_envs)
    if num_envs == 1 and (np.ndim(actions) == len(space.shape) if is_array else not isinstance(actions, list)):
        return [actions]
    if isinstance(actions, dict):
        raise UsageError(f"Each part of the actions needs an array with a row for each of the {num_envs} envs.")
    if len(actions) != num_envs:
        raise UsageError(f"Got {len(actions)} actions for {num_envs} envs. Pass one for each.")
    return actions
