"""The presets end on the best policy where a worse one is easier to find."""

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import ppo2
from tests.learning import until

pytestmark = pytest.mark.xla


def train(env_id, steps, **options):
    """The budget sets the schedules, and the options end the run once it is clear of the threshold."""
    return ppo2.learn(env=env_id, total_timesteps=steps, seed=0, log_path="run", checkpoint_interval=0, **options)


def exact_return(model, env):
    """Of the greedy policy, from the env's table of transitions."""
    states = np.arange(env.observation_space.n)
    rewards, moves = np.zeros(len(states)), np.zeros((len(states), len(states)))
    for state, action in zip(states, model.predict(states)[0], strict=True):
        for chance, following, reward, ends in env.unwrapped.P[state][action]:
            rewards[state] += chance * reward
            moves[state, following] += chance * (not ends)
    values = np.zeros(len(states))
    for _ in range(env.spec.max_episode_steps):
        values = rewards + moves @ values
    return values @ env.unwrapped.initial_state_distrib


@pytest.mark.parametrize(
    ("env_id", "steps", "least", "clear"), [("FrozenLake-v1", 200_000, 0.7, 0.72), ("Taxi-v4", 300_000, 7, 7.3)]
)
def test_tables_are_solved(env_id, steps, least, clear):
    env = gymnasium.make(env_id)
    options = until(lambda model, seed: exact_return(model, env) > clear, every=4096)
    assert exact_return(train(env_id, steps, callbacks=options.callbacks), env) > least


def test_the_car_does_not_learn_to_stand_still():
    model = train("MountainCarContinuous-v0", 100_000, target_return=92)
    assert baselines.evaluate(model, episodes=3, seed=0).returns.mean() > 90
