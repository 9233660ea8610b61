"""Stand-ins for other packages' classes, with the public attributes that their manuals give."""

import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from baselines.common.vec_env import DummyVecEnv


class Box:
    def __init__(self, low, high, shape, dtype):
        self.low, self.high, self.shape, self.dtype = (
            np.full(shape, low, dtype),
            np.full(shape, high, dtype),
            shape,
            dtype,
        )


class Discrete:
    def __init__(self, n):
        self.n = n


class Dict:
    def __init__(self, **spaces):
        self.spaces = spaces


class OldVecEnv:
    """Two envs with the spaces of old gym. Both show 100 plus their step, and end after three."""

    num_envs, action_space = 2, Discrete(2)

    def __init__(self, as_dict=False):
        box = Box(0, 1000, (1,), np.float32)
        self.observation_space, self.as_dict = Dict(rgb=box) if as_dict else box, as_dict
        self.seeds, self.gravity = [], [9, 10]

    def seed(self, seed):
        self.seeds.append(seed)

    def reset(self):
        self.count, self.reset_infos = 0, [{"level": 1}, {"level": 2}]
        return self.observe()

    def step_async(self, actions):
        pass

    def step_wait(self):
        self.count = (self.count + 1) % 3
        return self.observe(), np.ones(2, np.float32), np.full(2, self.count == 0), [{}, {}]

    def observe(self):
        obs = np.full((2, 1), 100 + self.count, np.float32)
        return {"rgb": obs} if self.as_dict else obs

    def render(self, mode="human"):
        return np.full((4, 4, 3), 7, np.uint8) if mode == "rgb_array" else None

    def get_attr(self, attr_name, indices=None):
        return getattr(self, attr_name)


class VecNormalize:
    """Stable-Baselines3's."""

    def __init__(self, env_fns, clip_obs=10.0):
        self.venv = DummyVecEnv(env_fns)
        self.num_envs, self.observation_space = self.venv.num_envs, self.venv.observation_space
        self.action_space = self.venv.action_space
        self.training = self.norm_obs = self.norm_reward = True
        self.clip_obs, self.clip_reward, self.gamma, self.epsilon = clip_obs, 10.0, 0.99, 1e-8
        self.obs_rms, self.ret_rms = RunningMeanStd(shape=self.observation_space.shape), RunningMeanStd()

    def seed(self, seed):
        self.next_seed = seed

    def reset(self):
        self.returns = np.zeros(self.num_envs)
        return self.observe(self.venv.reset(vars(self).pop("next_seed", None)))

    def step_async(self, actions):
        self.venv.step_async(actions)

    def step_wait(self):
        obs, self.old_reward, dones, infos = self.venv.step_wait()
        obs, self.returns = self.observe(obs), self.returns * self.gamma + self.old_reward
        if self.training:
            self.ret_rms.update(self.returns)
        for index in np.flatnonzero(dones):
            infos[index]["terminal_observation"] = self.normalize_obs(infos[index]["terminal_observation"])
            self.returns[index] = 0
        return obs, self.old_reward / np.sqrt(self.ret_rms.var + self.epsilon), dones, infos

    def observe(self, obs):
        if self.training:
            self.obs_rms.update(obs)
        return self.normalize_obs(obs)

    def normalize_obs(self, obs):
        standard = (obs - self.obs_rms.mean) / np.sqrt(self.obs_rms.var + self.epsilon)
        return np.clip(standard, -self.clip_obs, self.clip_obs).astype(np.float32)

    def get_original_reward(self):
        return self.old_reward.copy()

    def close(self):
        self.venv.close()
