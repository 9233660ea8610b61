"""One peer's training, for race.py. It takes its settings as JSON, and prints the step at which it reached the mark."""

import importlib
import json
import sys
from types import SimpleNamespace

from speed_peer import MODULES

EPISODES = 10


def main(settings: SimpleNamespace) -> None:
    import numpy as np
    import torch
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecNormalize, sync_envs_normalization

    class Finish(BaseCallback):
        def _on_step(self) -> bool:
            if self.num_timesteps % settings.eval_interval >= env.num_envs:
                return True
            if isinstance(env, VecNormalize):
                sync_envs_normalization(env, eval_env)
            eval_env.seed(5000 + settings.seed)
            if evaluate_policy(self.model, eval_env, EPISODES)[0] < settings.mark:
                return True
            print(self.num_timesteps)
            return False

    keywords = settings.keywords
    policy = keywords.get("policy_kwargs", {})
    if "activation_fn" in policy and settings.library == "SBX":
        policy["activation_fn"] = getattr(importlib.import_module("jax.nn"), policy["activation_fn"])
    elif "activation_fn" in policy:
        policy["activation_fn"] = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[policy["activation_fn"]]
    for name, points in keywords.pop("schedules", {}).items():
        keywords[name] = lambda remaining, points=points: np.interp(remaining, np.linspace(0, 1, len(points)), points)
    torch.set_num_threads(settings.threads)
    env = make_vec_env(settings.env, keywords.pop("num_env", 1), seed=settings.seed)
    eval_env = make_vec_env(settings.env, EPISODES)  # all episodes at once, which is the quickest for it
    if keywords.pop("normalize", False):
        env = VecNormalize(env, gamma=keywords.get("gamma", 0.99))
        eval_env = VecNormalize(eval_env, training=False, norm_reward=False)
    algorithm = getattr(importlib.import_module(MODULES[settings.library]), settings.peer_class)
    algorithm("MlpPolicy", env, seed=settings.seed, **keywords).learn(settings.steps, callback=Finish())


if __name__ == "__main__":
    main(SimpleNamespace(**json.loads(sys.argv[1])))
