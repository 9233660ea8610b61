"""The one adapter through which every kind of env becomes a `VecEnv` that reports its episodes."""

import functools
import inspect
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv

from baselines._entrance.spec import find_normalizer
from baselines._envs.ids import family_of, find_registered
from baselines._envs.members import is_ours
from baselines._envs.old_protocol import as_gymnasium_env
from baselines._envs.pool_ids import is_pool_id
from baselines._envs.true_returns import TRUE_RETURN
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe
from baselines.bench._monitors import episode_in, monitor_files_of
from baselines.bench.monitor import Monitor
from baselines.common.cmd_util import make_env
from baselines.common.vec_env import DummyVecEnv, VecEnv, VecMonitor
from baselines.common.vec_env._envpool import make_pool_vec_env
from baselines.common.vec_env.vec_env import CheckedVecEnv, _adapted, _layers


def is_made_here(env: Any) -> bool:
    """Whether `as_vec_env` makes a new env of this, which its caller has to seed and close."""
    return isinstance(env, str | type) or (callable(env) and not hasattr(env, "step"))


def is_vector_env(env: Any) -> bool:
    return isinstance(env, VectorEnv) or hasattr(env, "step_wait")


def as_vec_env(env: Any) -> VecEnv:
    """Adapt an id, a single or vector env in any known protocol, or a function or class that makes one."""
    venv = _adapt(env)
    venv._insist_on_shapes()
    return venv


def _adapt(env: Any) -> VecEnv:
    if isinstance(env, str) and is_pool_id(env):
        return make_pool_vec_env(EnvRecipe(find_registered(env), family_of(env)), 1, None, None)
    if isinstance(env, str):
        return DummyVecEnv([lambda: make_env(env, None, flatten_dict_observations=None)])
    if is_made_here(env):
        env = made_by(env)
    if type(env) is SyncVectorEnv:
        return DummyVecEnv([functools.partial(monitored, single) for single in env.envs])
    if not is_vector_env(env):
        return DummyVecEnv([lambda: monitored(env)])
    venv = _checked(env) if isinstance(env, VecEnv) else _adapted(env)
    return venv if venv._monitor_files() else AddedVecMonitor(venv)


def made_by(function: Any) -> Any:
    try:
        inspect.signature(function).bind()
    except TypeError as error:
        kind = "class" if isinstance(function, type) else "function"
        raise UsageError(f"The {kind} that is given as env must take no arguments: {error}. Use a lambda.") from None
    return function()


def _checked(venv: VecEnv) -> VecEnv:
    """With a check around it, if a class of the user's has none yet."""
    for layer in _layers(venv):
        if isinstance(layer, CheckedVecEnv):
            break
        if not is_ours(type(layer)):
            return CheckedVecEnv(venv, type(layer).__name__)
    return venv


def monitored(env: Any) -> gymnasium.Env:
    single = as_gymnasium_env(env)
    return single if monitor_files_of(single) else Monitor(single, None, allow_early_resets=True)


class AddedVecMonitor(VecMonitor):
    """Goes outside the caller's wrappers, but still reports the rewards from before normalisation."""

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv)
        self._normalizer = find_normalizer(venv)

    def _true_rewards(self, rewards: np.ndarray) -> np.ndarray:
        return super()._true_rewards(rewards if self._normalizer is None else self._normalizer._raw_rewards)

    def _report(self, index: int, info: dict[str, Any]) -> dict[str, Any]:
        # A VecEnv of the user's own may have monitors inside that can't be seen from here.
        report = super()._report(index, info)
        return report if TRUE_RETURN in info or episode_in(info) is None else report | info
