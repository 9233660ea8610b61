import copy
import pickle

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, kit, run
from tests.distributional.runs import learn
from tests.envs import Endless, Noise
from tests.support import flat_weights

ROWS = np.random.default_rng(0).standard_normal((5, 3), np.float32)


def untrained(alg, **keywords):
    return learn(alg, Noise(spaces.Box(-9, 9, (3,)), spaces.Discrete(3, start=-1)), 0, **keywords)


def give(stream, outputs):
    """Make a stream without hidden layers answer the same in every state."""
    stream.set_weights([np.zeros(stream.weights[0].shape), np.ravel(outputs)])


def step(model, lr=0.0, size=1, returns=0.0, discount=1.0, mask=None, weights=None):
    """One gradient step on equal transitions with the first action."""
    obs, ones, rng = np.ones((size, 3), np.float32), np.ones(size, np.float32), np.random.default_rng(0)
    batch = kit.Transitions(obs, np.zeros(size, np.int32), returns * ones, discount * ones, obs, mask)
    draws = [model.agent.draw_noises(rng, 1)] + (
        [model.agent.draw_taus(rng, 1, size)] if model.algorithm == "iqn" else []
    )
    return model.agent.update(batch, weights, *([x if x is None else x[0] for x in draw] for draw in draws), lr)


@pytest.mark.parametrize("alg", ["rainbow", "qrdqn", "iqn"])
def test_numpy_the_graph_inspect_and_the_distribution_agree_after_an_update(alg):
    model = untrained(alg, hiddens=[6], dueling=True, noisy_sigma=0.5)
    policy, noise = model.policy, model.agent.online.draw_noise(np.random.default_rng(0), len(ROWS))
    assert policy.outputs.ops is np
    step(model, 0.05)
    policy.refresh()
    np.testing.assert_allclose(policy.outputs(ROWS, noise), policy.graph_outputs(ROWS, noise), atol=1e-5)
    np.testing.assert_allclose(policy.outputs(ROWS[3:4], noise[3:4]), policy.outputs(ROWS, noise)[3:4], atol=1e-5)
    assert np.abs(policy.outputs(ROWS, noise) - policy.outputs(ROWS)).min() > 1e-5

    returns, probabilities = model.distribution(ROWS)
    q_values = (returns * probabilities).sum(axis=-1)
    np.testing.assert_allclose(probabilities.sum(axis=-1), np.ones((5, 3)), atol=1e-6)
    np.testing.assert_allclose(policy.outputs(ROWS), q_values, atol=1e-5)
    np.testing.assert_allclose(model.inspect(ROWS).q_values, q_values, atol=1e-5)
    np.testing.assert_allclose(model.value(ROWS), q_values.max(axis=1), atol=1e-5)
    np.testing.assert_allclose(model.distribution(ROWS[2]), (returns[2], probabilities[2]), atol=1e-5)
    assert np.array_equal(model.predict(ROWS)[0], q_values.argmax(axis=1) - 1)


def test_duelling_is_for_each_atom_and_before_the_softmax():
    model = untrained("c51", num_atoms=2, dueling=True)
    give(model.agent.online.action_value, [[0, 3], [0, 0], [3, 0]])
    give(model.agent.online.state_value, [0, 1])
    logits = np.log(model.distribution(ROWS[0]).probabilities)
    np.testing.assert_allclose(logits[:, 1] - logits[:, 0], [4, 1, -2], atol=1e-5)


def test_inspect_gives_the_means_and_the_best_of_those_allowed():
    model = untrained("qrdqn", num_quantiles=2)
    give(model.agent.online.action_value, [[0, 2], [5, 1], [-4, 0]])
    found = model.inspect(ROWS[0], action_mask=[1, 0, 1])
    assert (found.q_values.tolist(), found.value, found.probabilities) == ([1, 3, -2], 1, None)


@pytest.mark.parametrize(("double_q", "expected"), [(False, [30, 20]), (True, [20, 10])])
@pytest.mark.parametrize("alg", ["qrdqn", "iqn"])
def test_who_picks_the_next_action_among_those_allowed(alg, double_q, expected):
    model = untrained(alg, num_quantiles=1, kappa=0, double_q=double_q)
    give(model.agent.online.action_value, [0, 5, -5])
    give(model.agent.target.action_value, [10, 20, 30])
    mask, weights = np.array([[True, True, True], [True, not double_q, double_q]]), np.float32([1, 0.5])
    metrics = step(model, size=2, returns=1, discount=0.5, mask=mask, weights=weights)
    taus = model.agent.draw_taus(np.random.default_rng(0), 1, 2)[2].ravel() if alg == "iqn" else 0.5
    losses = taus * (1 + 0.5 * np.array(expected))
    np.testing.assert_allclose(metrics["priorities"], losses, rtol=1e-6)
    np.testing.assert_allclose([metrics["loss"], metrics["mean_q"]], [(losses * weights).mean(), 0], rtol=1e-6)


@pytest.mark.parametrize(("double_q", "expected"), [(False, [2, 1]), (True, [1, 0])])
def test_who_picks_the_next_action_for_atoms(double_q, expected):
    model = untrained("c51", v_min=0, v_max=2, num_atoms=3, double_q=double_q)
    give(model.agent.online.action_value, np.log([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8], [0.8, 0.1, 0.1]]))
    give(model.agent.target.action_value, 50 * np.eye(3))  # each action surely returns its number
    mask, weights = np.array([[True, True, True], [True, not double_q, double_q]]), np.float32([1, 0.5])
    metrics, losses = step(model, size=2, mask=mask, weights=weights), -np.log([0.5, 0.3, 0.2])[expected]
    np.testing.assert_allclose(metrics["priorities"], losses, rtol=1e-5)
    np.testing.assert_allclose([metrics["loss"], metrics["mean_q"]], [(losses * weights).mean(), 0.7], rtol=1e-5)


def test_a_target_network_keeps_its_own_atoms_and_a_priority_is_at_most_100():
    model = untrained("c51", v_min=0, v_max=None, num_atoms=3)
    model.agent.online.atoms.set_weights([np.float32([0, 2, 4])])
    model.agent.target.atoms.set_weights([np.float32([0, 1, 2])])
    give(model.agent.online.action_value, [[0, -150, -300]] * 3)
    give(model.agent.target.action_value, [[0, 0, 50]] * 3)
    metrics = step(model)
    assert (float(metrics["loss"]), float(metrics["priorities"][0])) == pytest.approx((150, 100))


@pytest.mark.parametrize("limit", [None, 1e-3])
@pytest.mark.parametrize("alg", ["c51", "qrdqn", "iqn"])
def test_the_gradient_is_clipped_and_adam_has_its_epsilon(alg, limit):
    model = untrained(alg, max_grad_norm=limit, adam_epsilon=1e3)
    before = flat_weights(model)
    step(model, 1e4, returns=50)
    norm = 10 * np.linalg.norm(model.agent.optimizer.get_state()["mean"])
    assert norm > 1 if limit is None else norm == pytest.approx(limit)
    assert np.linalg.norm(flat_weights(model) - before) == pytest.approx(10 * 0.001**0.5 * norm, rel=0.01)


def test_each_pass_step_and_row_has_random_numbers_of_its_own():
    agent, rng = untrained("iqn", noisy_sigma=0.5).agent, np.random.default_rng(0)
    noises, taus = agent.draw_noises(rng, 2), agent.draw_taus(rng, 2, 3)
    assert [array.shape for array in taus] == [(2, 3, 16), (2, 3, 6), (2, 3, 8)]
    numbers = np.concatenate([array.ravel() for array in noises + taus])
    assert len(set(numbers)) == len(numbers)


@pytest.mark.xla
def test_compiling_does_not_freeze_the_noise():
    """The replay's transitions are all alike and the weights stand still, so only noise can change the loss."""
    losses, env = [], Endless(action_space=spaces.Discrete(1))
    keywords = {"lr": 0, "n_step": 1, "prioritized_replay": False, "log_interval": 16}
    learn("rainbow", env, 128, {"callbacks": lambda status: losses.append(status.metrics.get("loss"))}, **keywords)
    assert np.diff(np.sort(losses[-4:])).min() > 1e-5


def test_rainbow_explores_by_noise_unless_it_is_deterministic():
    model, same = untrained("rainbow", noisy_sigma=3), np.ones((100, 3), np.float32)
    assert set(model.step(same)[0]) == set(model.predict(same, deterministic=False)[0]) == {-1, 0, 1}
    assert set(model.step(same, action_mask=[1, 0, 1])[0]) == {-1, 1} and len(set(model.predict(same)[0])) == 1


def test_the_command_line_loads_a_models_atoms_and_other_atoms_are_refused():
    flags = ["--num_timesteps=0", "--save_path=m", "--v_max=7", "--num_atoms=3", "--noisy_sigma=None"]
    model = run.main(["--alg=rainbow", "--env=CartPole-v1", *flags])
    for loaded in (run.main(["--load_path=m", "--num_timesteps=0"]), baselines.load("m")):
        np.testing.assert_equal(loaded.distribution(np.ones(4)), model.distribution(np.ones(4)))
    assert model.agent.online.noise_size == 0
    with pytest.raises(UsageError, match=r"v_max=7\.0"):
        learn("rainbow", "CartPole-v1", 0, load_path="m")


@pytest.mark.parametrize("alg", ["c51", "iqn"])
def test_a_copy_has_the_same_distributions(alg):
    model = untrained(alg, noisy_sigma=0.5)
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):  # noqa: S301
        np.testing.assert_equal(other.distribution(ROWS), model.distribution(ROWS))
