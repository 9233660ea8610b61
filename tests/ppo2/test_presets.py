"""The presets end on the best policy where a worse one is easier to find."""

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import run

pytestmark = pytest.mark.xla


def train(env_id, steps, target):
    """The budget sets the schedules, and the run ends once its training return shows the target."""
    flags = [f"--env={env_id}", f"--num_timesteps={steps}", f"--target_return={target}"]
    return run.main(["--alg=ppo2", "--seed=0", "--log_path=run", "--checkpoint_interval=0", *flags])


def exact_return(model, env_id):
    """Of the greedy policy, from the env's table of transitions."""
    env = gymnasium.make(env_id)
    table, states = env.unwrapped.P, np.arange(env.observation_space.n)
    values, actions = np.zeros(len(states)), model.predict(states)[0]
    for _ in range(env.spec.max_episode_steps):
        outcomes = (table[state][action] for state, action in zip(states, actions, strict=True))
        values = np.array([sum(p * (r + (not end) * values[to]) for p, to, r, end in each) for each in outcomes])
    return values @ env.unwrapped.initial_state_distrib


@pytest.mark.parametrize(
    ("env_id", "steps", "least", "stop"), [("FrozenLake-v1", 2e5, 0.7, 0.8), ("Taxi-v4", 3e5, 7, 8.2)]
)
def test_tables_are_solved(env_id, steps, least, stop):
    assert exact_return(train(env_id, steps, stop), env_id) > least


def test_the_car_does_not_learn_to_stand_still():
    model = train("MountainCarContinuous-v0", 1e5, 92)
    assert baselines.evaluate(model, episodes=3, seed=0).returns.mean() > 90
