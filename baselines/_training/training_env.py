"""The env of a run: starting it, keeping its normaliser equal over ranks, and saving and restoring it."""

import contextlib
from typing import Any

from baselines._envs.entrance import as_vec_env
from baselines._envs.interface import find_normalizer
from baselines._envs.normalizer import settings_in
from baselines._mpi.launcher import launcher_rank
from baselines._mpi.team import Team
from baselines._storage.state_file import State
from baselines.common.cmd_util import _SEEDS_PER_RANK
from baselines.common.vec_env import VecEnv, VecEnvObservationWrapper, VecEnvWrapper, VecNormalize
from baselines.common.vec_env.vec_env import _layers, _reset


class TrainingEnv:
    """`venv` is the adapted env, with a `VecNormalize` added if `saved_model` was trained with one."""

    def __init__(self, env: Any, saved_model: State | None, team: Team, cleanup: contextlib.ExitStack) -> None:
        self.team = team
        self.venv: VecEnv = as_vec_env(env)
        if isinstance(env, str):
            cleanup.callback(self.venv.close)
        saved_statistics = saved_model and saved_model["env"]["normalizer"]
        if saved_statistics and find_normalizer(self.venv) is None:
            self.venv = VecNormalize(self.venv, **settings_in(saved_statistics))
        self.normalizer = find_normalizer(self.venv)
        self._wrappers = [layer for layer in _layers(self.venv) if isinstance(layer, VecEnvWrapper)]
        self._shared_statistics: State = {}

    def start(self, seed: int | None) -> Any:
        """Begin new episodes, and return their observations."""
        self.venv.unwrapped._record_episodes()
        return _reset(self.venv, None if seed is None else seed + _SEEDS_PER_RANK * launcher_rank())

    def share_statistics(self) -> None:
        """Give every rank the statistics of rank 0. All ranks call this together, before any env is reset."""
        if self.normalizer is not None and self.team.size > 1:
            self._shared_statistics = self.team.broadcast(self.normalizer._get_statistics())
            self.normalizer._set_statistics(self._shared_statistics)

    def merge_statistics(self) -> None:
        if self.normalizer is not None and self.team.size > 1:
            self.normalizer._merge_ranks(self.team, self._shared_statistics)
            self._shared_statistics = self.normalizer._get_statistics()

    def silent_wrappers(self) -> list[str]:
        """The user's wrappers that could have state, but hand none out."""
        kinds = [
            type(wrapper) for wrapper in self._users_wrappers() if not isinstance(wrapper, VecEnvObservationWrapper)
        ]
        return [kind.__name__ for kind in kinds if kind.get_state is VecEnvWrapper.get_state]

    def _users_wrappers(self) -> list[VecEnvWrapper]:
        return [wrapper for wrapper in self._wrappers if not type(wrapper).__module__.startswith("baselines.")]

    def get_state(self) -> State:
        return {
            "envs": self.venv.unwrapped._get_env_states(),
            "wrappers": [
                [type(wrapper).__name__, state] for wrapper in self._wrappers if (state := wrapper.get_state())
            ],
        }

    def set_state(self, state: State) -> bool:
        """Whether the env is now exactly as it was. If not, it needs `start`."""
        saved = list(state["wrappers"])
        if self._users_wrappers():  # they may only make their arrays at a reset
            self.start(None)
        for wrapper in self._wrappers:  # by name, so that one may come or go, such as the video recorder
            own = next((entry for entry in saved if entry[0] == type(wrapper).__name__), None)
            if own is not None:
                wrapper.set_state(own[1])
                saved = [entry for entry in saved if entry is not own]
        self.venv.unwrapped._record_episodes()
        return state["envs"] is not None and self.venv.unwrapped._set_env_states(state["envs"])
