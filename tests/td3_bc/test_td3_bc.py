import numpy as np
import pytest

from baselines import kit, td3_bc
from baselines.kit import tf
from baselines.td3_bc.agent import actor_loss
from tests import off_policy
from tests.off_policy import first_gradient, forward, numerical_gradient, values, weights_of


@pytest.mark.parametrize(("unit", "expected"), [(1, -1), (1e-6, -1), (0, 0.25)])
def test_the_actors_loss_in_any_unit(unit, expected):
    actions = tf.constant([[1.0, 0.0], [0.0, 0.0]])
    assert float(actor_loss(unit * tf.constant([3.0, -1.0]), actions, 0 * actions, 2.5)) == pytest.approx(expected)


def test_two_steps_equal_their_twin():
    model = off_policy.make_model(td3_bc.learn, alpha=1.5, tau=0.1, target_noise=0.4, target_noise_clip=0.3)
    obs, actions, returns, discounts, next_obs = columns = [column[0] for column in off_policy.make_batches()[:5]]
    batch, noise = kit.Transitions(*map(tf.constant, columns)), np.random.default_rng(2).standard_normal((16, 2), "f")
    before = weights_of(model)
    following = np.clip(np.tanh(forward(before, "target_actor", next_obs)) + np.clip(0.4 * noise, -0.3, 0.3), -1, 1)
    targets = returns + discounts * values(before, "target_critic", next_obs, following).min(0)

    def critic_loss(weights):
        return np.mean((values(weights, "critic", obs, actions) - targets) ** 2, axis=1).sum()

    model.agent.update(batch, noise, 0.01)
    expected = numerical_gradient(critic_loss, before, "critic")
    assert first_gradient(model, "critic_optimizer") == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert all(np.array_equal(x, before[name]) != name.startswith("critic") for name, x in weights_of(model).items())

    model.agent.update(batch, noise, 0.01)
    after = weights_of(model)

    def own(weights):
        chosen = np.tanh(forward(weights, "actor", obs))
        return chosen, values(after, "critic", obs, chosen)[0]

    def loss(weights):
        chosen, q = own(weights)
        return np.mean((chosen - actions) ** 2) - 1.5 * q.mean() / abs(own(before)[1]).mean()

    expected = numerical_gradient(loss, before, "actor")
    assert first_gradient(model, "actor_optimizer") == pytest.approx(expected, rel=1e-3, abs=1e-4)
    off_policy.check_targets_moved(before, after, 0.1)
