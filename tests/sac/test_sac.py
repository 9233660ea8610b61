import numpy as np
import pytest

from baselines import RunOptions, UsageError, sac
from baselines.kit import squashed_sample
from tests import learning
from tests import off_policy as twin
from tests.envs import Identity


def naive_sample(outputs, noise):
    mean, log_std = np.split(outputs, 2, axis=-1)
    std = np.exp(log_std.clip(-20, 2))
    actions = np.tanh(mean + std * noise)
    density = np.exp(-0.5 * noise**2) / (std * np.sqrt(2 * np.pi)) * np.cosh(mean + std * noise) ** 2
    return actions, np.log(density).sum(-1)


def test_the_squashed_density_integrates_to_one_and_stays_finite_at_the_bounds():
    noise = np.linspace(-6, 6, 4001, dtype=np.float32)[:, None]
    actions, log_probs = squashed_sample(np.tile(np.float32([0.3, -0.7]), (4001, 1)), noise)
    assert np.trapezoid(np.exp(log_probs), actions[:, 0]) == pytest.approx(1, abs=1e-4)
    action, log_prob = squashed_sample(np.float32([[100, 0]]), np.float32([[0]]))
    assert (float(action[0, 0]), float(log_prob[0])) == pytest.approx((1, 200 - np.log(4) - 0.5 * np.log(2 * np.pi)))


@pytest.mark.parametrize(("ent_coef", "target_entropy"), [(None, None), (None, 3.0), (0.25, None)])
def test_a_step_follows_the_gradients_of_the_naive_losses(ent_coef, target_entropy):
    model = twin.make_model(sac.learn, tau=0.1, ent_coef=ent_coef, target_entropy=target_entropy)
    before, batches = twin.weights_of(model), twin.make_batches()
    inputs, actions, returns, discounts, next_inputs = batch = [column[0] for column in batches[:5]]
    noise, next_noise = np.random.default_rng(5).standard_normal((2, 16, 2), np.float32).astype(float)
    temperature = ent_coef or np.exp(before["log_temperature.0"])

    def soft_value(weights, critics, states, its_noise):
        chosen, log_probs = naive_sample(twin.forward(weights, "actor", states), its_noise)
        return twin.values(weights, critics, states, chosen).min(0) - temperature * log_probs

    def critic_loss(weights):
        targets = returns + discounts * soft_value(before, "target_critic", next_inputs, next_noise)
        return ((twin.values(weights, "critic", inputs, actions) - targets) ** 2).mean(1).sum()

    def actor_loss(weights):
        return -soft_value(weights, "critic", inputs, noise).mean()

    metrics = model.agent.update(type(batches)(*batch), np.float32(noise), np.float32(next_noise), 0.01)

    entropy = -naive_sample(twin.forward(before, "actor", inputs), noise)[1].mean()
    next_entropy = -naive_sample(twin.forward(before, "actor", next_inputs), next_noise)[1].mean()
    expected = [critic_loss(before), next_entropy, temperature, actor_loss(before)]
    np.testing.assert_allclose(list(metrics.values()), expected, rtol=1e-4)
    for name, loss in (("critic", critic_loss), ("actor", actor_loss)):
        expected = twin.numerical_gradient(loss, before, name)
        np.testing.assert_allclose(twin.first_gradient(model, f"{name}_optimizer"), expected, atol=1e-4, rtol=1e-4)
    slope = 0 if ent_coef else temperature * (entropy - (target_entropy or -2))
    assert twin.first_gradient(model, "temperature_optimizer") == pytest.approx(slope, rel=1e-4)
    twin.check_targets_moved(before, twin.weights_of(model), tau=0.1)
    model.policy.refresh()
    np.testing.assert_allclose(
        model.policy.outputs(inputs), twin.forward(twin.weights_of(model), "actor", inputs), atol=1e-5
    )


def test_a_fixed_temperature_has_no_target():
    with pytest.raises(UsageError, match="Leave one out"):
        sac.learn(env="Pendulum-v1", total_timesteps=1, ent_coef=0.1, target_entropy=-1)


def test_learns_identity_and_steers_the_entropy_to_its_target():
    def make_env():
        return Identity(learning.IDENTITY_SPACES["continuous"])

    entropies = []
    options = RunOptions(callbacks=[lambda status: entropies.append(status.metrics.get("entropy"))])
    settings = {
        "num_hidden": 32,
        "batch_size": 64,
        "lr": 0.01,
        "learning_starts": 100,
        "train_freq": 10,
        "gradient_steps": 10,
    }
    model = sac.learn(
        env=make_env(), total_timesteps=3000, gamma=0.5, seed=0, preset=False, options=options, **settings
    )
    rewards, _ = learning.play(model, make_env, steps=20)
    assert rewards.mean() > -0.02 and np.mean(entropies[-50:]) == pytest.approx(-1, abs=0.25)


def test_a_learned_temperature_starts_where_it_is_told():
    model = sac.learn(env="Pendulum-v1", total_timesteps=0, num_hidden=4, initial_ent_coef=0.25)
    assert np.exp(model.agent.log_temperature.numpy()) == pytest.approx(0.25)
