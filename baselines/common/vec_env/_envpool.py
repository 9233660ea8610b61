"""The vector env of an id `envpool/<task>`."""

import dataclasses
import functools
from typing import Any

import gymnasium
import numpy as np

from baselines._envs.pool_ids import channels_last, family_of_task, frames_space, make_pool
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe
from baselines.common.vec_env._base import Step
from baselines.common.vec_env._gymnasium_vector import GymnasiumVecEnv
from baselines.common.vec_env.vec_env import VecEnv, VecEnvWrapper
from baselines.common.vec_env.vec_monitor import VecMonitor


def make_pool_vec_env(recipe: EnvRecipe, num_envs: int, seed: int | None, monitor_path: str | None) -> VecEnv:
    """Monitored, and then with its family's rules and the recipe's scale of rewards."""
    if recipe.wrapper_kwargs or recipe.gamestate:
        raise UsageError(f"{recipe.env_id} takes no wrapper_kwargs or gamestate. Give EnvPool's options as env_kwargs.")
    venv: VecEnv = VecMonitor(PoolVecEnv(recipe, num_envs, seed), monitor_path)
    if family_of_task(recipe.env_id) == "atari":
        venv = _Game(venv)
    return venv if recipe.reward_scale == 1 else _Scaled(venv, recipe.reward_scale)


class PoolVecEnv(GymnasiumVecEnv):
    """EnvPool only takes a seed when it makes a pool, so a seeded reset makes a new one."""

    def __init__(self, recipe: EnvRecipe, num_envs: int, seed: int | None) -> None:
        self._make = functools.partial(make_pool, recipe.env_id, num_envs, env_kwargs=recipe.env_kwargs)
        super().__init__(self._make(seed))
        self.spec, self._unused_seed = gymnasium.registry[recipe.env_id], seed
        kept = {name: value for name, value in recipe.env_kwargs.items() if name != "render_mode"}
        self._own_recipe = dataclasses.replace(recipe, env_kwargs=kept, flatten_dict_observations=False)

    def reset(self, seed: int | None = None) -> Any:
        if seed not in (None, self._unused_seed):
            self.vector_env.close()
            self.vector_env = self._make(seed)
        self._unused_seed = None
        return super().reset()

    def _recipe(self) -> EnvRecipe:
        return self._own_recipe


class _Game(VecEnvWrapper):
    """As `wrap_deepmind`: channels last, the signs of rewards, and an episode for each life."""

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv, frames_space(venv.observation_space))

    def reset(self, seed: int | None = None) -> Any:
        obs = super().reset(seed)
        self._lives = [info["lives"] for info in self.reset_infos]
        return channels_last(obs)

    def step_wait(self) -> Step:
        obs, rewards, dones, infos = self.venv.step_wait()
        obs = channels_last(obs)
        for index, info in enumerate(infos):
            if dones[index]:
                info["terminal_observation"] = channels_last(info["terminal_observation"])
            elif 0 < info["lives"] < self._lives[index]:
                dones[index], self.reset_infos[index] = True, dict(info)
                info.update({"terminal_observation": obs[index].copy(), "TimeLimit.truncated": False})
            self._lives[index] = (self.reset_infos[index] if dones[index] else info)["lives"]
        return obs, np.sign(rewards), dones, infos

    def _recipe(self) -> EnvRecipe | None:
        return self.venv._recipe()


class _Scaled(VecEnvWrapper):
    def __init__(self, venv: VecEnv, scale: float) -> None:
        super().__init__(venv)
        self._scale = scale

    def step_wait(self) -> Step:
        obs, rewards, dones, infos = self.venv.step_wait()
        return obs, rewards * self._scale, dones, infos

    def _recipe(self) -> EnvRecipe | None:
        return self.venv._recipe()
