"""Demonstrations for tests."""

import copy
import dataclasses

import gymnasium
import numpy as np

from baselines._demos.demonstrations import joined
from baselines.kit import Demonstrations, recorded_episode
from tests.contract.subjects import Subject


def played(env, policy, episodes=3):
    """Of `policy(obs)` in an env or id."""
    env, recorded = gymnasium.make(env) if isinstance(env, str) else env, []
    for seed in range(episodes):
        observations, actions, rewards, ends = [env.reset(seed=seed)[0]], [], [], ()
        while not any(ends):
            actions.append(policy(observations[-1]))
            obs, reward, *ends, _ = env.step(actions[-1])
            observations.append(obs)
            rewards.append(reward)
        recorded.append(recorded_episode(f"Episode {seed}", observations, actions, rewards, is_terminal=bool(ends[0])))
    return joined(recorded, "the test's episodes")


def one_step_data(actions, rewards):
    ones = np.ones((len(actions), 1))
    columns = {"observations": ones, "next_observations": ones, "actions": actions, "rewards": rewards}
    return Demonstrations(source="data", terminals=ones[:, 0] > 0, lengths=ones[:, 0].astype(int), **columns)


def balance_pole(obs):
    return int(obs @ [0.1, 0.5, 10, 2] > 0)


def swing_up(obs):
    """Pumps energy into Pendulum, and catches it near the top."""
    angle, speed = np.arctan2(obs[1], obs[0]), obs[2]
    missing_energy = 15 * (1 - obs[0]) - speed**2 / 2
    return np.float32([np.clip(-10 * angle - 2 * speed if obs[0] > 0.9 else missing_energy * speed, -2, 2)])


def objects(rows):
    return np.fromiter(rows, object)


@dataclasses.dataclass(frozen=True)
class DemonstratedSubject(Subject):
    """Learns from random steps in the env's spaces, which pay 1 and time out. The env itself stays untouched."""

    def keywords_for(self, env):
        env = gymnasium.make(env) if isinstance(env, str) else env
        observations, actions = copy.deepcopy((env.observation_space, env.action_space))
        observations.seed(0), actions.seed(1)
        show = env.observe if type(env).__name__ == "Endless" else observations.sample
        try:
            episodes = [
                recorded_episode(
                    "", [show() for _ in range(5)], [actions.sample() for _ in range(4)], [1] * 4, None, False
                )
                for _ in range(25)
            ]
        except ValueError:  # spaces that the algorithm is to refuse before it looks at the data
            return {"expert_path": "absent.npz"}
        return {"expert_path": joined(episodes, "random steps")}
