import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, run
from baselines._replay.store import Transitions
from tests.distributional.runs import learn
from tests.envs import Noise
from tests.support import flat_weights

ROWS = np.random.default_rng(0).standard_normal((5, 3), np.float32)


def untrained(alg, **keywords):
    return learn(alg, Noise(spaces.Box(-9, 9, (3,)), spaces.Discrete(3, start=-1)), 0, **keywords)


def give(stream, outputs):
    """Make a stream without hidden layers answer the same in every state."""
    stream.set_weights([np.zeros(stream.weights[0].shape), np.ravel(outputs)])


def batches(count=1, size=1, returns=0.0, discount=1.0):
    inputs, ones = np.ones((count, size, 3), np.float32), np.ones((count, size), np.float32)
    return Transitions(inputs, np.zeros((count, size), np.int32), returns * ones, discount * ones, inputs)


@pytest.mark.parametrize("alg", ["rainbow", "qrdqn", "iqn"])
def test_numpy_the_graph_and_the_distribution_agree_after_an_update(alg):
    model, rng = untrained(alg, hiddens=[6], dueling=True, noisy_sigma=0.5), np.random.default_rng(0)
    model._update(batches(), None, None, rng, 0.05)
    noise = model._online.draw_noise(rng, len(ROWS))
    assert model._outputs._ops is np
    np.testing.assert_allclose(model._outputs(ROWS, noise), model._graph_q_values(ROWS, noise), atol=1e-5)
    np.testing.assert_allclose(model._outputs(ROWS[3:4], noise[3:4]), model._outputs(ROWS, noise)[3:4], atol=1e-5)
    assert np.abs(model._outputs(ROWS, noise) - model._outputs(ROWS)).min() > 1e-5

    returns, probabilities = model.distribution(ROWS)
    q_values = (returns * probabilities).sum(axis=-1)
    np.testing.assert_allclose(probabilities.sum(axis=-1), np.ones((5, 3)), atol=1e-6)
    np.testing.assert_allclose(model._outputs(ROWS), q_values, atol=1e-5)
    np.testing.assert_allclose(model.value(ROWS), q_values.max(axis=1), atol=1e-5)
    np.testing.assert_allclose(model.distribution(ROWS[2]), (returns[2], probabilities[2]), atol=1e-5)
    assert np.array_equal(model.predict(ROWS)[0], q_values.argmax(axis=1) - 1)


def test_duelling_is_for_each_atom_and_before_the_softmax():
    model = untrained("c51", num_atoms=2, dueling=True)
    give(model._online.action_stream, [[0, 3], [0, 0], [3, 0]])
    give(model._online.state_stream, [0, 1])
    logits = np.log(model.distribution(ROWS[0]).probabilities)
    np.testing.assert_allclose(logits[:, 1] - logits[:, 0], [4, 1, -2], atol=1e-5)


@pytest.mark.parametrize(("double_q", "expected"), [(False, [30, 20]), (True, [20, 10])])
def test_who_picks_the_next_action_among_those_allowed(double_q, expected):
    model = untrained("qrdqn", num_quantiles=1, kappa=0, double_q=double_q)
    give(model._online.action_stream, [0, 5, -5])
    give(model._target.action_stream, [10, 20, 30])
    allowed = np.array([[[True, True, True], [True, not double_q, double_q]]])
    weights = np.float32([[1, 0.5]])
    losses, figures = model._update(batches(size=2, returns=1, discount=0.5), allowed, weights, None, 0.0)
    assert losses.tolist() == [[0.5 * (1 + 0.5 * value) for value in expected]]
    assert figures.tolist() == [[(losses * weights).mean(), 0]]


@pytest.mark.parametrize("limit", [None, 1e-3])
def test_the_gradient_is_clipped_and_adam_has_its_epsilon(limit):
    model = untrained("qrdqn", max_grad_norm=limit, adam_epsilon=1e3)
    before = flat_weights(model)
    model._update(batches(returns=50), None, None, None, 1e4)
    norm = 10 * np.linalg.norm(model._adam.get_state()["mean"])
    assert norm > 1 if limit is None else norm == pytest.approx(limit)
    assert np.linalg.norm(flat_weights(model) - before) == pytest.approx(10 * 0.001**0.5 * norm, rel=0.01)


def test_each_pass_step_and_row_has_random_numbers_of_its_own():
    draws = untrained("iqn", noisy_sigma=0.5)._draws(np.random.default_rng(0), 2, 3)
    assert [taus.shape for _, taus in draws] == [(2, 3, 16), (2, 3, 6), (2, 3, 8)]
    numbers = np.concatenate([array.ravel() for draw in draws for array in draw])
    assert len(set(numbers)) == len(numbers)


@pytest.mark.xla
def test_compiling_does_not_freeze_the_noise():
    model, rng = untrained("rainbow", noisy_sigma=0.5), np.random.default_rng(0)
    losses = [model._update(batches(count=2), None, None, rng, 0.0)[0] for _ in "12"]
    assert model._uses_xla and len(set(np.ravel(losses))) == 4


def test_rainbow_explores_by_noise_unless_it_is_deterministic():
    model, same = untrained("rainbow", noisy_sigma=3), np.ones((100, 3), np.float32)
    assert set(model.step(same)[0]) == set(model.predict(same, deterministic=False)[0]) == {-1, 0, 1}
    assert set(model.step(same, action_mask=[1, 0, 1])[0]) == {-1, 1} and len(set(model.predict(same)[0])) == 1


def test_the_command_line_loads_a_models_atoms_and_python_asks_for_them():
    flags = ["--num_timesteps=0", "--save_path=m", "--v_max=7", "--num_atoms=3", "--noisy_sigma=None"]
    model = run.main(["--alg=rainbow", "--env=CartPole-v1", *flags])
    for loaded in (run.main(["--load_path=m", "--num_timesteps=0"]), baselines.load("m")):
        np.testing.assert_equal(loaded.distribution(np.ones(4)), model.distribution(np.ones(4)))
    assert model._online.noise_size == 0
    with pytest.raises(UsageError, match=r"v_max=7\.0"):
        learn("rainbow", "CartPole-v1", 0, load_path="m")
