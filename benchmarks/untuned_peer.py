"""Stable-Baselines3 with its defaults, for untuned.py. It prints the mean return of the trained model.

python benchmarks/untuned_peer.py ALG ENV STEPS
"""

import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import untuned_envs  # noqa: F401
from gymnasium import spaces
from gymnasium.wrappers import FilterObservation, FlattenObservation

EPISODES, FIRST_SEED, LONGEST_EPISODE = 50, 1000, 2000


def mean_return(env: gymnasium.Env, act: Callable[[Any], Any]) -> float:
    """Everyone plays the same episodes."""
    total = 0.0
    for seed in range(FIRST_SEED, FIRST_SEED + EPISODES):
        obs, _ = env.reset(seed=seed)
        for _ in range(LONGEST_EPISODE):
            obs, reward, terminated, truncated, _ = env.step(act(obs))
            total += float(reward)
            if terminated or truncated:
                break
    return total / EPISODES


def make_env(env_id: str) -> gymnasium.Env:
    """Its networks take neither text nor images this small, so those are left out and flattened."""
    env = gymnasium.make(env_id)
    if isinstance(env.observation_space, spaces.Dict) and "mission" in env.observation_space.spaces:
        env = FilterObservation(env, ["image", "direction"])
    return FlattenObservation(env)


def main() -> None:
    import stable_baselines3
    import torch

    torch.set_num_threads(1)
    alg, env_id, steps = sys.argv[1:]
    kind = getattr(stable_baselines3, {"ppo2": "PPO", "deepq": "DQN", "sac": "SAC"}[alg])
    model = kind("MlpPolicy", make_env(env_id), seed=0).learn(int(steps))
    print(mean_return(make_env(env_id), lambda obs: model.predict(obs, deterministic=True)[0][()]))


if __name__ == "__main__":
    main()
