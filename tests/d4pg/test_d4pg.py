import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import d4pg, kit, mpo
from tests import learning
from tests import off_policy as twin
from tests.contract.subjects import learn
from tests.envs import Endless, Identity, Noise
from tests.support import read_rows

ATOMS = np.linspace(-2, 2, 5)
SETTINGS = {
    "v_min": -2,
    "v_max": 2,
    "num_atoms": 5,
    "action_noise": 0.3,
    "target_update_period": 2,
    "max_grad_norm": None,
    "max_action_grad_norm": None,
}


def probs(weights, critic, obs, actions):
    odds = np.exp(twin.forward(weights, critic, obs, actions))
    return odds / odds.sum(axis=1, keepdims=True)


def naive_targets(next_probs, returns, discounts):
    targets = np.zeros_like(next_probs)
    for (row, atom), mass in np.ndenumerate(next_probs):
        place = np.clip(returns[row] + discounts[row] * ATOMS[atom], -2, 2) + 2
        lower = min(int(place), 3)
        targets[row, lower : lower + 2] += mass * (lower + 1 - place), mass * (place - lower)
    return targets


@pytest.mark.parametrize(("max_slope", "max_norm"), [(None, None), (0.2, 0.01)])
def test_a_step_follows_the_naive_losses_and_every_second_one_copies_to_the_targets(max_slope, max_norm):
    model = twin.make_model(d4pg.learn, **SETTINGS | {"max_action_grad_norm": max_slope, "max_grad_norm": max_norm})
    batch, start = kit.Transitions(*(column[0] for column in twin.make_batches()[:5])), twin.weights_of(model)
    obs, actions, returns, discounts, next_obs, _ = batch
    next_actions = np.tanh(twin.forward(start, "target_actor", next_obs))
    targets = naive_targets(probs(start, "target_critic", next_obs, next_actions), returns, discounts)

    def critic_loss(weights):
        return -(targets * np.log(probs(weights, "critic", obs, actions))).sum(axis=1).mean()

    def values(weights, nudge=0):
        return probs(start, "critic", obs, np.tanh(twin.forward(weights, "actor", obs)) + nudge) @ ATOMS

    slopes = np.linalg.norm([(values(start, nudge) - values(start)) / 1e-7 for nudge in np.eye(2) * 1e-7], axis=0)
    shares = np.minimum(1, (max_slope or np.inf) / slopes)
    assert max_slope is None or shares.min() < shares.max() == 1

    np.testing.assert_allclose(model.value(obs), values(start), atol=1e-5)
    metrics = model.agent.update(batch, lr=0.01)
    assert float(metrics["loss/critic_loss"]) == pytest.approx(critic_loss(start), rel=1e-5)
    assert float(metrics["mean_q"]) == pytest.approx((probs(start, "critic", obs, actions) @ ATOMS).mean(), abs=1e-5)
    np.testing.assert_allclose(
        [metrics["mass_at_v_min"], metrics["mass_at_v_max"]], targets[:, [0, -1]].mean(axis=0), atol=1e-6
    )
    for name, loss in {"critic": critic_loss, "actor": lambda weights: -(shares * values(weights)).mean()}.items():
        expected = np.array(twin.numerical_gradient(loss, start, name))
        expected *= max_norm / np.linalg.norm(expected) if max_norm else 1
        np.testing.assert_allclose(twin.first_gradient(model, f"{name}_optimizer"), expected, atol=2e-6)

    first = twin.weights_of(model)
    assert all(np.array_equal(first[name], start[name]) == name.startswith("target") for name in start)
    model.agent.update(batch, lr=0.01)
    twin.check_targets_moved(first, twin.weights_of(model), tau=1)


def test_inspect_gives_the_actors_action_and_the_critics_mean_for_any_action():
    model, obs = twin.make_model(d4pg.learn, **SETTINGS), np.float32([[1, 0, -1]])
    weights, found = twin.weights_of(model), model.inspect(obs[0], [2, -1])
    own = np.tanh(twin.forward(weights, "actor", obs))
    np.testing.assert_allclose(found.mean, 2 * own[0], atol=1e-5)
    np.testing.assert_allclose([found.value], probs(weights, "critic", obs, own) @ ATOMS, atol=1e-5)
    np.testing.assert_allclose(found.q_values, probs(weights, "critic", obs, [[1, -0.5]]) @ ATOMS, atol=1e-5)
    assert found.std is found.log_prob is found.probabilities is None


def test_exploration_noise_is_relative_to_the_bounds():
    model = twin.make_model(d4pg.learn, **SETTINGS)
    for variable in model.weights.values():
        variable.assign(0 * variable)
    assert model.step(np.zeros((4000, 3)))[0].std(axis=0) == pytest.approx(2 * 0.3, rel=0.1)
    assert not model.predict(np.zeros((9, 3)))[0].any()


def test_returns_beyond_the_atoms_are_logged_and_get_a_warning_that_names_the_end():
    env = Endless(action_space=learning.IDENTITY_SPACES["continuous"])
    narrow = {"v_min": 0, "v_max": 0.5, "gradient_steps": 100, "batch_size": 2}
    with pytest.warns(UserWarning, match=r"above v_max=0\.5\. Raise v_max\. The atoms"):
        learn("d4pg", "run", env, steps=256, keywords=narrow)
    row = read_rows("run/progress.csv")[-1]
    assert (float(row["mass_at_v_min"]), float(row["mass_at_v_max"])) == pytest.approx((0, 1), abs=1e-5)


def test_atoms_that_are_impossible_or_not_those_of_the_loaded_model_are_refused():
    with pytest.raises(baselines.UsageError, match="Set v_min below v_max"):
        learn("d4pg", "run", steps=0, keywords={"v_min": 200, "v_max": 150})
    learn("d4pg", "run", steps=0).save("model")
    with pytest.raises(baselines.UsageError, match="v_max"):
        learn("d4pg", "other", steps=0, keywords={"v_max": 300, "load_path": "model"})


def test_learns_identity():
    def make_env():
        return Identity(learning.IDENTITY_SPACES["continuous"])

    network = {"num_layers": 2, "num_hidden": 32, "v_min": -3, "v_max": 0, "num_atoms": 31}
    pace = {"batch_size": 64, "learning_starts": 200, "train_freq": 20, "gradient_steps": 10}
    model = d4pg.learn(
        env=make_env(), total_timesteps=2000, gamma=0.5, n_step=1, lr=3e-3, seed=0, preset=False, **network, **pace
    )
    obs = np.linspace(-0.9, 0.9, 19)[:, None]
    assert np.abs(model.predict(obs)[0] - obs).mean() < 0.1


@pytest.mark.parametrize("alg", [d4pg, mpo])
def test_the_preset_for_a_large_env_keeps_the_papers_network(alg):
    model = alg.learn(env=Noise(spaces.Box(-1, 1, (40,)), spaces.Box(-1, 1, (6,))), total_timesteps=0)
    assert model.get_state()["network"]["policy"]["name"] == "ln_mlp"
