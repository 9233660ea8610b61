import numpy as np
import pytest
from gymnasium import spaces

from baselines import kit, td3
from baselines.td3.agent import Agent
from tests import learning
from tests import off_policy as twin
from tests.envs import Identity, Noise
from tests.support import flat_weights

SETTINGS = {"tau": 0.1, "policy_delay": 2, "action_noise": 0.1, "target_noise": 0.8, "target_noise_clip": 0.5}


def test_critics_follow_the_naive_loss_and_the_actor_and_targets_move_at_every_second_step():
    model, batches = twin.make_model(td3.learn, **SETTINGS), twin.make_batches()
    inputs, actions, returns, discounts, next_inputs = batch = [column[0] for column in batches[:5]]
    update = kit.compile_function(lambda *given: model.agent.update(*given)["loss/critic_loss"], xla=True)
    standard = np.random.default_rng(5).standard_normal((16, 2), np.float32)
    start = twin.weights_of(model)
    noise = (0.8 * standard).clip(-0.5, 0.5)
    next_actions = (np.tanh(twin.forward(start, "target_actor", next_inputs)) + noise).clip(-1, 1)
    targets = returns + discounts * twin.values(start, "target_critic", next_inputs, next_actions).min(0)

    def critic_loss(weights):
        return ((twin.values(weights, "critic", inputs, actions) - targets) ** 2).mean(1).sum()

    def actor_loss(weights):
        return -twin.values(weights, "critic", inputs, np.tanh(twin.forward(weights, "actor", inputs)))[0].mean()

    loss = update(kit.Transitions(*batch), standard, 0.01)
    first = twin.weights_of(model)
    assert loss == pytest.approx(critic_loss(start), rel=1e-5)
    expected = twin.numerical_gradient(critic_loss, start, "critic")
    np.testing.assert_allclose(twin.first_gradient(model, "critic_optimizer"), expected, atol=1e-4)
    assert all(np.array_equal(first[name], start[name]) != name.startswith("critic") for name in start)

    update(kit.Transitions(*batch), -standard, 0.01)
    second = twin.weights_of(model)
    expected = twin.numerical_gradient(actor_loss, second | {n: w for n, w in first.items() if "actor" in n}, "actor")
    np.testing.assert_allclose(twin.first_gradient(model, "actor_optimizer"), expected, atol=1e-5)
    twin.check_targets_moved(first, second, tau=0.1)


@pytest.mark.parametrize(("steps", "share"), [(0, 1), (7500, 0.25), (20_000, 0)])
def test_the_penalty_on_the_actors_outputs_fades(steps, share):
    model, inputs = twin.make_model(td3.learn, output_l2=2, **SETTINGS), twin.make_batches().obs[0]
    start = twin.weights_of(model)

    def actor_loss(weights):
        outputs = twin.forward(weights, "actor", inputs)
        values = twin.values(weights, "critic", inputs, np.tanh(outputs))[0]
        return np.mean(2 * share * (outputs**2).sum(1) - values)

    model.agent.critic_optimizer.steps.assign(steps)
    model.agent.update_actor_and_targets(kit.tf.constant(inputs), kit.tf.constant(0.01))
    expected = twin.numerical_gradient(actor_loss, start, "actor")
    np.testing.assert_allclose(twin.first_gradient(model, "actor_optimizer"), expected, atol=1e-4)


def test_steps_in_one_call_equal_a_call_for_each():
    @kit.algorithm("stacks_of_td3", Agent)
    def learn(*, stack: int):
        run, batches = kit.current_run(), twin.make_batches(count=5)
        update = run.compile_steps(run.build(**SETTINGS).update)
        for number in run.updates(stack):
            rows = slice((number - 1) * stack, number * stack)
            update(kit.Transitions(*(column[rows] for column in batches[:5])), batches.actions[rows], lr=0.01)

    env = Noise(spaces.Box(-9, 9, (3,)), spaces.Box(-2, 2, (2,)))
    together, apart = (learn(env=env, total_timesteps=5, stack=n, num_hidden=4, seed=0) for n in (5, 1))
    np.testing.assert_allclose(flat_weights(together), flat_weights(apart), atol=1e-6)
    obs = np.ones((1, 3), np.float32)  # the update has handed its weights to the copy that acts
    np.testing.assert_allclose(together.policy.outputs(obs), together.agent.actor(obs), atol=1e-6)


def test_exploration_noise_is_relative_to_the_bounds_and_differs_by_env():
    model = twin.make_model(td3.learn, **SETTINGS)
    for variable in model.weights.values():
        variable.assign(0 * variable)
    assert model.step(np.zeros((4000, 3)))[0].std(axis=0) == pytest.approx(2 * 0.1, rel=0.1)
    assert not model.predict(np.zeros((9, 3)))[0].any()


def test_learns_identity():
    def make_env():
        return Identity(learning.IDENTITY_SPACES["continuous"])

    settings = {
        "num_hidden": 32,
        "batch_size": 64,
        "lr": 3e-3,
        "learning_starts": 200,
        "train_freq": 10,
        "gradient_steps": 10,
    }
    model = td3.learn(env=make_env(), total_timesteps=2000, gamma=0.5, seed=0, preset=False, **settings)
    rewards, _ = learning.play(model, make_env, steps=20)
    assert rewards.mean() > -0.02
