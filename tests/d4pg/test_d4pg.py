import numpy as np
import pytest

import baselines
from baselines import d4pg
from baselines.d4pg._model import Model
from tests import learning
from tests import off_policy as twin
from tests.contract.subjects import learn
from tests.envs import Endless, Identity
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


def probs(weights, critic, inputs, actions):
    odds = np.exp(twin.forward(weights, critic, inputs, actions))
    return odds / odds.sum(axis=1, keepdims=True)


def naive_targets(next_probs, returns, discounts):
    targets = np.zeros_like(next_probs)
    for (row, atom), mass in np.ndenumerate(next_probs):
        place = np.clip(returns[row] + discounts[row] * ATOMS[atom], -2, 2) + 2
        lower = min(int(place), 3)
        targets[row, lower : lower + 2] += mass * (lower + 1 - place), mass * (place - lower)
    return targets


@pytest.mark.parametrize(("xla", "max_slope", "max_norm"), [("1", None, None), ("0", 0.2, 0.01)])
def test_a_step_follows_the_naive_losses_and_every_second_one_copies_to_the_targets(
    xla, max_slope, max_norm, monkeypatch
):
    monkeypatch.setenv("BASELINES_XLA", xla)
    model = twin.make_model(Model, **SETTINGS | {"max_action_grad_norm": max_slope, "max_grad_norm": max_norm})
    batches, start = twin.make_batches(), twin.weights_of(model)
    inputs, actions, returns, discounts, next_inputs = (column[0] for column in batches)
    next_actions = np.tanh(twin.forward(start, "target_actor", next_inputs))
    targets = naive_targets(probs(start, "target_critic", next_inputs, next_actions), returns, discounts)

    def critic_loss(weights):
        return -(targets * np.log(probs(weights, "critic", inputs, actions))).sum(axis=1).mean()

    def values(weights, nudge=0):
        return probs(start, "critic", inputs, np.tanh(twin.forward(weights, "actor", inputs)) + nudge) @ ATOMS

    slopes = np.linalg.norm([(values(start, nudge) - values(start)) / 1e-7 for nudge in np.eye(2) * 1e-7], axis=0)
    shares = np.minimum(1, (max_slope or np.inf) / slopes)
    assert max_slope is None or shares.min() < shares.max() == 1

    np.testing.assert_allclose(model.value(inputs), values(start), atol=1e-5)
    figures, masses = model._update(batches, lr=0.01)
    assert figures["loss/critic_loss"] == pytest.approx(critic_loss(start), rel=1e-5)
    assert figures["mean_q"] == pytest.approx((probs(start, "critic", inputs, actions) @ ATOMS).mean(), abs=1e-5)
    np.testing.assert_allclose(masses[0, :2], targets[:, [0, -1]].mean(axis=0), atol=1e-6)
    for name, loss in {"critic": critic_loss, "actor": lambda weights: -(shares * values(weights)).mean()}.items():
        expected = np.array(twin.numerical_gradient(loss, start, name))
        expected *= max_norm / np.linalg.norm(expected) if max_norm else 1
        np.testing.assert_allclose(twin.first_gradient(model, f"{name}_optimizer"), expected, atol=2e-6)

    first = twin.weights_of(model)
    assert all(np.array_equal(first[name], start[name]) == name.startswith("target") for name in start)
    model._update(batches, lr=0.01)
    twin.check_targets_moved(first, twin.weights_of(model), tau=1)


def test_exploration_noise_is_relative_to_the_bounds():
    model = twin.make_model(Model, **SETTINGS)
    for variable in model._weights().values():
        variable.assign(0 * variable)
    assert model.step(np.zeros((4000, 3)))[0].std(axis=0) == pytest.approx(2 * 0.3, rel=0.1)
    assert not model.predict(np.zeros((9, 3)))[0].any()


def test_returns_beyond_the_atoms_are_logged_and_get_a_warning_that_names_the_end():
    env = Endless(action_space=learning.IDENTITY_SPACES["continuous"])
    narrow = {"v_min": 0, "v_max": 0.5, "gradient_steps": 100}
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


@pytest.mark.xla
def test_learns_identity():
    def make_env():
        return Identity(learning.IDENTITY_SPACES["continuous"])

    network = {"num_layers": 2, "num_hidden": 32, "v_min": -3, "v_max": 0, "num_atoms": 31}
    pace = {"batch_size": 64, "learning_starts": 200, "train_freq": 20, "gradient_steps": 10}
    model = d4pg.learn(env=make_env(), total_timesteps=2000, gamma=0.5, n_step=1, lr=3e-3, seed=0, **network, **pace)
    obs = np.linspace(-0.9, 0.9, 19)[:, None]
    assert np.abs(model.predict(obs)[0] - obs).mean() < 0.1
