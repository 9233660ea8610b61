"""Normalise observations and rewards by running statistics."""

import math
from numbers import Real
from typing import Any

import numpy as np

from baselines._envs.normalizer import EPSILON, Normalizer
from baselines._envs.spaces import map_leaves
from baselines._errors import UsageError
from baselines._kernels import kernels
from baselines._recipe import EnvRecipe
from baselines._storage.state_file import State
from baselines.common.vec_env._base import Step, _only_reset
from baselines.common.vec_env.vec_env import VecEnv, VecEnvWrapper, _adapted

__all__ = ["VecNormalize"]


class VecNormalize(Normalizer, VecEnvWrapper):
    """Standardises observations, and divides rewards by the deviation of the discounted return.

    Box observations are normalised, also inside a Dict or Tuple; images and discrete values pass unchanged.
    A model that is trained on this env saves the statistics. Set `training` to False to freeze them.

    Args:
        venv: The env to wrap.
        ob: Whether to normalise observations.
        ret: Whether to scale rewards.
        clipob: The bound on a normalised observation's size.
        cliprew: The bound on a scaled reward's size. All rewards are scaled down as far as the largest one needs.
        gamma: The discount of the return.
        epsilon: Added to each variance, so what varies by less than its square root stays small.
        sparse: Whether a number that is often exactly 0 is divided by its size at the other times.
        return_std: The deviation that the scaled rewards give the discounted return, as far as `cliprew` allows.
    """

    def __init__(
        self,
        venv: VecEnv,
        ob: bool = True,
        ret: bool = True,
        clipob: float = 10.0,
        cliprew: float = 10.0,
        gamma: float = 0.99,
        epsilon: float = EPSILON,
        sparse: bool = False,
        return_std: float = 1.0,
    ) -> None:
        for name, value in {"clipob": clipob, "cliprew": cliprew, "return_std": return_std}.items():
            if not (isinstance(value, Real) and float(value) > 0):
                raise UsageError(f"VecNormalize's {name} must be a number above 0, and is {value!r}.")
        if math.isinf(return_std):
            raise UsageError("VecNormalize's return_std must be finite. For rewards as they are, pass ret=False.")
        venv = _adapted(venv)
        venv._insist_on_shapes()
        Normalizer.__init__(self, venv.observation_space, ob, ret, clipob, cliprew, gamma, epsilon, sparse, return_std)
        VecEnvWrapper.__init__(self, venv, self._normalized_space())
        self.training = True
        self.ret = np.zeros(self.num_envs)
        self._raw_obs: Any = None
        self._raw_rewards = np.zeros(self.num_envs)
        self._raw_last_obs: dict[int, Any] = {}
        """By env, the latest terminal observation."""

    def reset(self, seed: int | None = None) -> Any:
        obs = super().reset(seed)
        if self.training:
            self._observe(obs)
        return self._begin(obs)

    def step_wait(self) -> Step:
        obs, rewards, dones, infos = self.venv.step_wait()
        self._raw_obs, self._raw_rewards = obs, rewards
        returns, largest = kernels.discounted(self.ret, self.gamma, rewards, self._largest_reward)
        self.ret = returns
        if self._resets_late:  # the statistics are those that resets within the same step would give
            only_reset = _only_reset(dones, infos)
            returns, is_acted_on = returns[~only_reset], only_reset | ~dones
            if self.training:
                self._observe(map_leaves(lambda _, part: np.asarray(part)[is_acted_on], self._raw_space, obs))
            obs = self.normalize_obs(obs)
        else:
            obs = self._obfilt(obs)
        if self.ret_rms is not None:
            if self.training:
                self.ret_rms.update(returns)
                self._largest_reward = largest
                rewards = rewards * self._reward_factor()
            else:
                rewards = np.clip(rewards * self._reward_factor(), -self.cliprew, self.cliprew)
        for index in np.asarray(dones).nonzero()[0].tolist():
            self.ret[index] = 0
            if "terminal_observation" in infos[index]:
                self._raw_last_obs[index] = last = infos[index]["terminal_observation"]
                infos[index]["terminal_observation"] = self.normalize_obs(last)
        return obs, rewards, dones, infos

    def get_state(self) -> State:
        return {"statistics": self._get_statistics(), "returns": self.ret.copy()}

    def set_state(self, state: State) -> None:
        self._set_statistics(state["statistics"])
        self.ret = np.array(state["returns"])

    def _begin(self, obs: Any) -> Any:
        """Go on from a reset's observations, which the statistics have taken in."""
        self.ret, self._raw_obs, self._raw_rewards = np.zeros(self.num_envs), obs, np.zeros(self.num_envs)
        return self._normalize(obs, self.training)

    def _obfilt(self, obs: Any) -> Any:
        if self.training:
            self._observe(obs)
        return self._normalize(obs, self.training)

    def _recipe(self) -> EnvRecipe | None:
        return self.venv._recipe()
