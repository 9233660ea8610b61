"""The one adapter through which every kind of env becomes a `VecEnv` that reports its episodes."""

import functools
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv

from baselines._envs.gymnasium_vector import GymnasiumVecEnv
from baselines._envs.interface import find_normalizer
from baselines._envs.monitors import monitor_files_of
from baselines._envs.old_protocol import as_gymnasium_env
from baselines.bench.monitor import Monitor
from baselines.common.cmd_util import make_env
from baselines.common.vec_env import DummyVecEnv, VecEnv, VecMonitor
from baselines.common.vec_env.vec_env import _LookAlike


def as_vec_env(env: Any) -> VecEnv:
    """Adapt an id, a Gymnasium env or vector env, an old `gym` env or a `VecEnv`."""
    if isinstance(env, str):
        return DummyVecEnv([lambda: make_env(env, None, flatten_dict_observations=None)])
    if type(env) is SyncVectorEnv:  # stepping its envs ourselves gives the same, and can be resumed exactly
        return DummyVecEnv([functools.partial(_monitored, single) for single in env.envs])
    if isinstance(env, VectorEnv):
        env = GymnasiumVecEnv(env)
    elif hasattr(env, "step_wait") and not isinstance(env, VecEnv):
        env = _LookAlike(env)
    if isinstance(env, VecEnv):
        return env if env._monitor_files() else AddedVecMonitor(env)
    return DummyVecEnv([lambda: _monitored(env)])


def _monitored(env: Any) -> gymnasium.Env:
    single = as_gymnasium_env(env)
    return single if monitor_files_of(single) else Monitor(single, None, allow_early_resets=True)


class AddedVecMonitor(VecMonitor):
    """Goes outside the caller's wrappers, but still reports the rewards from before normalisation."""

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv)
        self._normalizer = find_normalizer(venv)

    def _true_rewards(self, rewards: np.ndarray) -> np.ndarray:
        return rewards if self._normalizer is None else self._normalizer._raw_rewards

    def _report(self, index: int, info: dict[str, Any]) -> dict[str, Any]:
        # A VecEnv of the user's own may have monitors inside that can't be seen from here.
        return {**super()._report(index, info), **info}
