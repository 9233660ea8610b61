import math

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformReward

import baselines
from baselines import UsageError, a2c, kit, pqn
from baselines.common import models
from baselines.common.vec_env import DummyVecEnv
from baselines.kit import keras, tf
from baselines.pqn.agent import Agent
from baselines.pqn.pqn import collect, lambda_returns
from tests.envs import Counter, Endless, Identity, Noise


def agent_for(env, network="mlp", hiddens=None, **options):
    return Agent(kit.EnvSpec(env.observation_space, env.action_space), kit.Network(network, options), hiddens, None)


@pytest.mark.parametrize(
    ("dones", "lam", "expected"),
    [
        ([0, 0, 0], 0.5, [3.6415, 3.87, 5.6]),
        ([0, 0, 0], 0, [2.8, 2.7, 5.6]),
        ([0, 0, 0], 1, [5.536, 5.04, 5.6]),
        ([0, 1, 0], 0.5, [3.115, 2.7, 5.6]),
    ],
)
def test_lambda_returns(dones, lam, expected):
    columns = np.float32([1, 0, 2]), np.float32([2, 3, 4]), np.array(dones, bool)
    returns = lambda_returns(*(column[:, None] for column in columns), gamma=0.9, lam=lam)
    np.testing.assert_allclose(returns[:, 0], expected, rtol=1e-6)


def test_radam_takes_five_steps_of_momentum_and_then_rectified_ones():
    weight = tf.Variable([0.0])
    optimizer, path = kit.RAdam(weight, max_grad_norm=10), [0.0]
    for gradient in [2.0, 40.0, *[-3.0] * 6]:
        optimizer.apply(tf.constant([gradient]), 0.1)
        path.append(weight.numpy().item())

    mean, square, expected = 0, 0, []
    for t, gradient in enumerate([2, 10, *[-3] * 6], 1):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        q = 1999 - 2 * t * 0.999**t / (1 - 0.999**t)
        gain = 1 if t <= 5 else math.sqrt((q - 4) * (q - 2) * 1999 / (1995 * 1997 * q) * (1 - 0.999**t) / square)
        expected.append(-0.1 * gain * mean / (1 - 0.9**t))
    assert expected[0] == pytest.approx(-0.2)
    np.testing.assert_allclose(np.diff(path), expected, rtol=1e-3, atol=2e-7)


class Masked(Counter):
    """Only action `count % 2` is allowed."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], {"action_mask": np.array([1, 0])}

    def step(self, action):
        assert action == self.count % 2
        return *super().step(action)[:4], {"action_mask": np.arange(2) == self.count % 2}


@pytest.mark.parametrize("resets_late", [False, True])
def test_a_step_gets_the_allowed_value_of_the_state_that_it_led_to(resets_late):
    makers = [lambda: Masked(3), lambda: Masked(3, terminated=False, truncated=True), lambda: Masked(2)]
    rollouts = []

    @kit.algorithm("two_rollouts", Agent)
    def learn(*, mask_actions: bool = True):
        run = kit.current_run()
        policy, collector = run.build(hiddens=None, max_grad_norm=None).policy, run.collector(keeps_raw=False)
        policy.epsilon, policy.outputs = 1.0, lambda obs: obs * [10, -1] + [1, 0]
        rollouts.extend(collect(collector, policy, run.rng, 4) for _ in run.updates(12))

    env = gymnasium.vector.SyncVectorEnv(makers) if resets_late else DummyVecEnv(makers)
    learn(env=env, total_timesteps=24, preset=False, log_path="run")
    obs, actions, _, next_values, dones = (
        np.concatenate(x).squeeze().T.tolist() for x in zip(*(x[:5] for x in rollouts), strict=True)
    )
    assert obs == [[0, 1, 2, 0, 1, 2, 0, 1]] * 2 + [[0, 1] * 4] and actions == (np.int32(obs) % 2).tolist()
    assert next_values == [[-1, 21, 0, -1, 21, 0, -1, 21], [-1, 21, -3, -1, 21, -3, -1, 21], [-1, 0] * 4]
    assert dones == [[0, 0, 1, 0, 0, 1, 0, 0]] * 2 + [[0, 1] * 4]


@pytest.mark.parametrize(
    ("network", "options", "hidden_layers"),
    [
        ("mlp", {}, 2),
        ("cnn", {}, 4),
        ("cnn_small", {}, 3),
        ("ppo1_cnn_small", {}, 3),
        ("cnn_grid", {"filters": 1, "units": 4}, 2),
        ("conv_only", {"convs": [[2, 3, 2]] * 2}, 2),
        ("impala_cnn", {"depths": [2]}, 6),
    ],
)
def test_each_hidden_layer_of_a_stock_network_is_normalised_before_its_relu(network, options, hidden_layers):
    online = agent_for(Noise(), network, **options).online
    relus = [x for x in kit.all_layers(online) if getattr(x, "activation", None) is keras.activations.relu]
    sources = [type(x.input._keras_history.operation) for x in relus]
    assert sources == [keras.layers.LayerNormalization] * hidden_layers and len(online.action_value.layers) == 1


def test_any_other_network_is_followed_by_a_normalised_layer():
    def added(*args, **options):
        layers = agent_for(Counter(), *args, **options).online.action_value.layers
        return [x.gamma.shape[0] for x in layers if isinstance(x, keras.layers.LayerNormalization)]

    normalised = keras.Sequential([keras.layers.Dense(4), keras.layers.LayerNormalization(), keras.layers.ReLU()])
    assert added(keras.layers.Dense(4)) == added("ln_mlp", num_hidden=4) == added(layer_norm=False) == [128]
    assert added(normalised) == added(layer_norm=False, hiddens=[]) == [] and added(hiddens=[5, 6]) == [5, 6]


def test_a_stock_network_that_was_given_as_a_function_comes_back_as_it_was():
    model = pqn.learn(env=Counter(), network=models.mlp(num_hidden=4), total_timesteps=0)
    model.save("model")
    for other in (baselines.load("model"), pqn.learn(env=Counter(), load_path="model", total_timesteps=0)):
        np.testing.assert_equal(other.get_state()["weights"], model.get_state()["weights"])


def test_a_value_network_that_was_saved_without_the_option_layer_norm_loads():
    model = a2c.learn(env=Noise(), network="mlp", value_network="cnn_small", total_timesteps=0, preset=False)
    state = model.get_state()
    value = state["network"]["value"]
    options = {name: x for name, x in value["options"].items() if name != "layer_norm"}
    model.set_state(state | {"network": state["network"] | {"value": value | {"options": options}}})
    with pytest.raises(UsageError, match="has the value network"):
        model.set_state(state | {"network": state["network"] | {"value": value | {"options": {"pad": "SAME"}}}})


def test_a_rollout_has_512_steps_whatever_the_envs_and_epsilon_falls():
    seen = []
    callbacks = [lambda status: seen.append((status.steps, status.model.epsilon))]
    schedule = {"exploration_fraction": 0.5, "exploration_final_eps": 0.2, "total_timesteps": 2048}
    model = pqn.learn(env=lambda: Counter(), num_env=2, preset=False, callbacks=callbacks, log_path="run", **schedule)
    np.testing.assert_allclose(seen, [(512, 1), (1024, 0.6), (1536, 0.2), (2048, 0.2)])
    assert model.optimizer.get_state()["steps"] == 4 * 4 * 4


def test_what_it_cannot_train_is_refused():
    with pytest.raises(UsageError, match="nminibatches=9 is more than a rollout's 8 steps"):
        pqn.learn(env=Counter(), total_timesteps=8, nsteps=8, nminibatches=9)
    with pytest.raises(UsageError, match="pqn can't train a recurrent network"):
        pqn.learn(env=Counter(), total_timesteps=8, network="lstm", nlstm=2)


def test_the_preset_learns_to_repeat_an_observation():
    space = gymnasium.spaces.Discrete(5)
    model = pqn.learn(env=lambda: Identity(space), total_timesteps=8192, gamma=0.5, seed=0, log_path="run")
    assert model.predict(np.arange(5))[0].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("pay", "rests"), [(lambda action: 1, True), (lambda action: 1000 + action, False)])
def test_it_rests_once_a_task_of_survival_is_solved_and_not_while_rewards_differ_at_all(pay, rests):
    class Paying(Endless):
        def step(self, action):
            obs, _, *rest = super().step(action)
            return obs, float(pay(action)), *rest

    updated, settings = [], {"gamma": 0.5, "lr": 0.02, "nsteps": 16, "num_hidden": 8, "exploration_final_eps": 1}
    callbacks = [lambda status: updated.append("loss" in status.metrics)]
    scaled = TransformReward(Paying(), lambda reward: reward / pay(0))
    pqn.learn(env=scaled, total_timesteps=1600, seed=0, preset=False, log_interval=1, callbacks=callbacks, **settings)
    assert updated[0] and (not any(updated[-10:]) if rests else all(updated))
