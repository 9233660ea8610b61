"""One peer's training, for speed.py. Takes its settings as JSON, and reports its steps between updates."""

import importlib
import json
import os
import sys
from types import SimpleNamespace

MODULES = {"Stable-Baselines3": "stable_baselines3", "SBX": "sbx", "sb3-contrib": "sb3_contrib"}


def main(settings: SimpleNamespace) -> None:
    if settings.library == "SBX" and hasattr(os, "sched_setaffinity"):
        # JAX sizes its thread pool by the cores that the process may use.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: settings.threads])
    import numpy as np
    import torch
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

    class Report(BaseCallback):
        def _on_step(self) -> bool:
            return True

        def _on_rollout_start(self) -> None:
            if self.num_timesteps and self.num_timesteps % settings.steps_per_report == 0:
                self._on_training_end()

        def _on_training_end(self) -> None:
            print("steps:", self.num_timesteps, flush=True)

    torch.set_num_threads(settings.threads)
    num_env, keywords = settings.flags["num_env"], settings.peer_keywords
    if settings.is_atari:
        vec_env_cls = SubprocVecEnv if settings.workers else DummyVecEnv
        env = VecFrameStack(make_atari_env(f"ale_py:{settings.env}", num_env, seed=0, vec_env_cls=vec_env_cls), 4)
    else:
        env = make_vec_env(settings.env, num_env, seed=0)
    if settings.normalize:
        env = VecNormalize(env)
    if settings.peer_class in ("DDPG", "TD3"):
        keywords["action_noise"] = NormalActionNoise(*np.multiply.outer([0, 0.1], np.ones(env.action_space.shape)))
    algorithm = getattr(importlib.import_module(MODULES[settings.library]), settings.peer_class)
    model = algorithm("CnnPolicy" if settings.is_atari else "MlpPolicy", env, seed=0, **keywords)
    model.learn(settings.peer_steps, callback=Report())
    env.close()


if __name__ == "__main__":
    main(SimpleNamespace(**json.loads(sys.argv[1])))
