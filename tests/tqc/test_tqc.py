import numpy as np
import pytest

from baselines import UsageError, kit, tqc
from baselines.kit import tf
from baselines.tqc.agent import critic_loss
from tests import off_policy as twin
from tests.sac.test_sac import naive_sample


def test_targets_drop_the_highest_of_the_pool_and_give_the_known_loss():
    agent = twin.make_model(tqc.learn, num_quantiles=3, dropped_quantiles=1).agent
    batch = kit.Transitions(None, None, np.float32([1]), np.float32([0.5]), None)
    targets = agent.targets(batch, tf.constant([[[1.0, 4, 9]], [[2, 3, 5]]]), np.float32([-0.2]))
    np.testing.assert_allclose(targets, [[1.6, 2.1, 2.6, 3.1]], rtol=1e-6)
    assert float(critic_loss(tf.constant([[[1.0, 2, 3]]]), targets)) == pytest.approx(0.10396, abs=1e-5)
    # Cutting each critic would keep 1, 2, 7 and 8.
    lopsided = agent.targets(batch, tf.constant([[[1.0, 2, 3]], [[7, 8, 9]]]), np.float32([0]))
    np.testing.assert_allclose(lopsided, 1 + 0.5 * np.array([[1, 2, 3, 7]]))


def test_a_step_follows_the_gradients_of_the_naive_losses():
    model = twin.make_model(tqc.learn, tau=0.1, num_critics=3, num_quantiles=4, dropped_quantiles=1)
    before, batches = twin.weights_of(model), twin.make_batches()
    obs, actions, returns, discounts, next_obs = batch = [column[0] for column in batches[:5]]
    noise, next_noise = np.random.default_rng(5).standard_normal((2, 16, 2), np.float32)
    temperature = np.exp(before["temperature_log.0"])

    def quantiles(weights, prefix, *inputs):
        return np.array([twin.forward(weights, f"{prefix}_{n}", *inputs) for n in (1, 2, 3)])

    def naive_critic_loss(weights):
        chosen, log_probs = naive_sample(twin.forward(before, "actor", next_obs), next_noise)
        kept = np.sort(np.hstack(quantiles(before, "target_critic", next_obs, chosen)))[:, :9]
        targets = returns[:, None] + discounts[:, None] * (kept - temperature * log_probs[:, None])
        errors = targets[None, :, None, :] - quantiles(weights, "critic", obs, actions)[..., None]
        huber = np.where(abs(errors) < 1, errors**2 / 2, abs(errors) - 0.5)
        return (abs(np.array([1, 3, 5, 7])[:, None] / 8 - (errors < 0)) * huber).mean()

    def naive_actor_loss(weights):
        chosen, log_probs = naive_sample(twin.forward(weights, "actor", obs), noise)
        return (temperature * log_probs).mean() - quantiles(weights, "critic", obs, chosen).mean()

    metrics = model.agent.update(kit.Transitions(*batch), noise, next_noise, 0.01)

    for name, loss in (("critic", naive_critic_loss), ("actor", naive_actor_loss)):
        assert float(metrics[f"loss/{name}_loss"]) == pytest.approx(loss(before), rel=1e-4)
        expected = twin.numerical_gradient(loss, before, name)
        np.testing.assert_allclose(twin.first_gradient(model, f"{name}_optimizer"), expected, atol=1e-4, rtol=1e-4)
    twin.check_targets_moved(before, twin.weights_of(model), tau=0.1)


def value_of_a_loop_with_noisy_rewards(dropped):
    settings = {"num_quantiles": 10, "dropped_quantiles": dropped, "ent_coef": 0, "tau": 0.5}
    model = twin.make_model(tqc.learn, **settings)
    update, rng = (
        kit.compile_function(lambda *x: tuple(model.agent.update(*x).values()), xla=False),
        np.random.default_rng(0),
    )
    obs, discounts, noise = np.ones((64, 3), np.float32), np.full(64, 0.9, np.float32), np.zeros((64, 2), np.float32)
    for lr in np.linspace(0.05, 0, 500):
        actions, rewards = np.float32(rng.uniform(-1, 1, (64, 2))), rng.standard_normal(64, np.float32)
        update(kit.Transitions(obs, actions, rewards, discounts, obs), noise, noise, float(lr))
    return model.inspect(obs[0]).q_values.mean()


def test_dropping_more_quantiles_lowers_the_value_of_rewards_that_average_zero():
    none, some, more = map(value_of_a_loop_with_noisy_rewards, (0, 1, 3))
    assert abs(none) < 0.5 and more + 1 < some < none - 1


def test_some_quantiles_have_to_be_left():
    with pytest.raises(UsageError, match="dropped_quantiles leaves none of the 2"):
        twin.make_model(tqc.learn, num_quantiles=2)
