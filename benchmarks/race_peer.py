"""One peer's training, for race.py. It takes its settings as JSON, and prints the step at which it reached the mark."""

import importlib
import json
import sys
from types import SimpleNamespace

from speed_peer import MODULES

EPISODES = 10
OVERTIME = 100  # times the budget, so that only the clock ends a run that has no schedule to end it


def main(settings: SimpleNamespace) -> None:
    import gymnasium
    import numpy as np
    import torch
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    def mean_return() -> float:
        """From the starts of our evaluation. All episodes act in one batch, which is the quickest for the peers."""
        obs, playing, total = np.zeros((EPISODES, *env.observation_space.shape)), dict(enumerate(eval_envs)), 0.0
        for index, each in playing.items():
            obs[index] = [each.reset(seed=None if n else 5000 + settings.seed) for n in range(index + 1)][-1][0]
        while playing:
            seen = env.normalize_obs(obs) if isinstance(env, VecNormalize) else obs
            actions, _ = model.predict(seen.astype(env.observation_space.dtype), deterministic=True)
            for index in list(playing):
                obs[index], reward, terminated, truncated, _ = playing[index].step(actions[index])
                total += float(reward)
                if terminated or truncated:
                    del playing[index]
        return total / EPISODES

    class Finish(BaseCallback):
        def _on_step(self) -> bool:
            if self.num_timesteps % settings.eval_interval >= env.num_envs or mean_return() < settings.mark:
                return True
            print(self.num_timesteps)
            return False

    keywords = settings.keywords
    policy = keywords.get("policy_kwargs", {})
    if "activation_fn" in policy and settings.library == "SBX":
        policy["activation_fn"] = getattr(importlib.import_module("jax.nn"), policy["activation_fn"])
    elif "activation_fn" in policy:
        policy["activation_fn"] = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[policy["activation_fn"]]
    budgets = 1 if "schedules" in keywords else OVERTIME
    for name, points in keywords.pop("schedules", {}).items():
        keywords[name] = lambda remaining, points=points: np.interp(remaining, np.linspace(0, 1, len(points)), points)
    if settings.peer_class == "DQN":
        keywords["exploration_fraction"] = keywords.get("exploration_fraction", 0.1) / budgets
    if settings.library != "SBX":
        keywords.pop("policy_delay", None)
    torch.set_num_threads(settings.threads)
    env = make_vec_env(settings.env, keywords.pop("num_env", 1), seed=settings.seed)
    eval_envs = [gymnasium.make(settings.env) for _ in range(EPISODES)]
    return_std = keywords.pop("return_std", 1.0)
    if keywords.pop("normalize", False):
        env = VecNormalize(env, gamma=keywords.get("gamma", 0.99))
        scaled = env.normalize_reward
        env.normalize_reward = lambda rewards: return_std * scaled(rewards)
    algorithm = getattr(importlib.import_module(MODULES[settings.library]), settings.peer_class)
    model = algorithm("MlpPolicy", env, seed=settings.seed, **keywords)
    model.learn(budgets * settings.steps, callback=Finish())


if __name__ == "__main__":
    main(SimpleNamespace(**json.loads(sys.argv[1])))
