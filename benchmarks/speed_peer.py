"""One peer's PPO, for speed.py. Takes its settings as JSON, and prints a line after each update."""

import json
import os
import sys
from types import SimpleNamespace


def main(settings: SimpleNamespace) -> None:
    if settings.library == "SBX" and hasattr(os, "sched_setaffinity"):
        # JAX sizes its thread pool by the cores that the process may use.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: settings.threads])
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

    class MarkUpdates(BaseCallback):
        def _on_step(self) -> bool:
            return True

        def _on_rollout_start(self) -> None:
            if self.num_timesteps:
                self._on_training_end()

        def _on_training_end(self) -> None:
            print("misc/nupdates", flush=True)

    torch.set_num_threads(settings.threads)
    if settings.is_atari:
        vec_env_cls = SubprocVecEnv if settings.workers else DummyVecEnv
        env = make_atari_env(f"ale_py:{settings.env}", settings.num_env, seed=0, vec_env_cls=vec_env_cls)
        env, policy, network = VecFrameStack(env, 4), "CnnPolicy", {}
    else:
        env, policy = make_vec_env(settings.env, settings.num_env, seed=0), "MlpPolicy"
        network = {"net_arch": {"pi": [64, 64], "vf": [64, 64]}}
    if settings.library == "SBX":
        from sbx import PPO
    batch = settings.num_env * settings.nsteps
    model = PPO(
        policy,
        env,
        learning_rate=3e-4,
        n_steps=settings.nsteps,
        batch_size=batch // settings.nminibatches,
        n_epochs=settings.noptepochs,
        ent_coef=0.0,
        clip_range=0.2,
        clip_range_vf=0.2,
        policy_kwargs=network,
        seed=0,
    )
    model.learn(settings.peer_updates * batch, callback=MarkUpdates())
    env.close()


if __name__ == "__main__":
    main(SimpleNamespace(**json.loads(sys.argv[1])))
