"""The action prior, and the minimum over many critics."""

import numpy as np
import pytest
from gymnasium import spaces

from baselines import kit, sac, tqc
from tests.envs import Noise

ROWS, STEPS = 64, 300


def fitted(seed, batches_of, learn=sac.learn, **keywords):
    """After steps on transitions that end their episode."""
    env = Noise(spaces.Box(-1, 1, (1,)), spaces.Box(-1, 1, (1,)))
    model = learn(env=env, total_timesteps=0, preset=False, num_hidden=16, seed=seed, **keywords)
    rng, zeros = np.random.default_rng(seed), np.zeros((STEPS, ROWS), np.float32)
    actions, rewards = batches_of(rng)
    batches = kit.Transitions(zeros[..., None], np.float32(actions), np.float32(rewards), zeros, zeros[..., None])
    noises = rng.standard_normal((2, STEPS, ROWS, 1), np.float32)

    def all_steps(batches, noises):
        def step(index):
            batch = kit.Transitions(*(kit.tf.gather(column, index) for column in batches[:5]))
            lr = 0.02 * (1 - kit.tf.cast(index, "float32") / STEPS)
            return model.agent.update(batch, *kit.tf.unstack(kit.tf.gather(noises, index, axis=1)), lr)

        return tuple(kit.repeat(step, STEPS).values())

    kit.compile_function(all_steps, xla=False)(batches, noises)
    return model


def mean_square_action(seed, **keywords):
    model = fitted(seed, lambda rng: (rng.uniform(-1, 1, (STEPS, ROWS, 1)), np.zeros((STEPS, ROWS))), **keywords)
    return np.square(model.predict(np.zeros((20_000, 1)), deterministic=False)[0]).mean()


@pytest.mark.parametrize("seed", range(3))
def test_with_no_reward_the_prior_gives_a_truncated_normal_and_entropy_alone_a_uniform(seed):
    assert mean_square_action(seed, ent_coef=0.1, action_prior=1) == pytest.approx(0.098, abs=0.012)
    assert mean_square_action(seed, ent_coef=0.1) == pytest.approx(1 / 3, abs=0.03)


def test_tqc_has_the_prior_too():
    keywords = {"learn": tqc.learn, "num_quantiles": 3, "dropped_quantiles": 0, "ent_coef": 0.1, "action_prior": 1}
    assert mean_square_action(0, **keywords) == pytest.approx(0.098, abs=0.012)


def test_more_critics_are_more_pessimistic_about_unseen_actions():
    """On average over seeds: the first two of the ten are the pair, and may happen to be the lowest."""

    def near_zero(rng):
        return rng.uniform(-0.1, 0.1, (STEPS, ROWS, 1)), np.ones((STEPS, ROWS))

    def lowest(seed, count):
        model = fitted(seed, near_zero, num_critics=count)
        return model.inspect(np.zeros((3, 1)), np.float32([[0], [-1], [1]])).q_values.min(axis=1)

    few, many = (np.array([lowest(seed, count) for seed in range(3)]) for count in (2, 10))
    assert np.append(few[:, 0], many[:, 0]) == pytest.approx(1, abs=0.02) and many[:, 1:].mean() < few[:, 1:].mean()
