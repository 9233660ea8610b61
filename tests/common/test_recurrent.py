import functools
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, a2c, ppo2, run
from baselines.a2c.agent import Batch
from baselines.common.policies import build_policy
from baselines.common.vec_env import DummyVecEnv
from baselines.kit import RolloutCollector, actor_critic, keras
from baselines.ppo2.ppo2 import Minibatches
from tests import toy
from tests.envs import Counter, Noise
from tests.shortcuts import short_runs  # noqa: F401
from tests.support import flat_weights, read_rows, stop_at

VECTORS = spaces.Box(-3, 3, (3,))
layers = keras.layers


def shaken_policy(network="lstm", env=None, **options):
    policy, rng = build_policy(env or Noise(VECTORS), network, **options)(), np.random.default_rng(0)
    for variable in policy.trainable_variables:
        variable.assign_add(0.4 * rng.standard_normal(variable.shape, np.float32))
    return policy


def naive_lstm(weights, inputs, starts):
    """The outputs for one sequence, and the last state."""
    wx, wh, b, *norms = weights
    gains, shifts = norms[:3], norms[3:]

    def norm(index, x):
        return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * gains[index] + shifts[index] if norms else x

    c, h, outputs = np.zeros(len(wh)), np.zeros(len(wh)), []
    for x, start in zip(inputs, starts, strict=True):
        c, h = c * (1 - start), h * (1 - start)
        i, f, o, u = np.split(norm(0, x @ wx) + norm(1, h @ wh) + b, 4)
        c = c / (1 + np.exp(-f)) + np.tanh(u) / (1 + np.exp(-i))
        h = np.tanh(norm(2, c)) / (1 + np.exp(-o))
        outputs.append(h)
    return np.array(outputs), np.concatenate([c, h])


@pytest.mark.parametrize("network", ["lstm", "lnlstm"])
def test_unrolling_and_acting_equal_a_naive_lstm(network, monkeypatch):
    monkeypatch.setattr(actor_critic, "_NUMBERS_AT_ONCE", 24)  # so that the state has to pass between pieces
    policy, rng = shaken_policy(network, nlstm=5), np.random.default_rng(1)
    inputs, starts = rng.standard_normal((9, 2, 3), np.float32), rng.random((9, 2)) < 0.25
    *cell, kernel, bias, _, _ = (variable.numpy() for variable in policy.trainable_variables)
    features, last_states = zip(*(naive_lstm(cell, inputs[:, i], starts[:, i]) for i in (0, 1)), strict=True)
    logits = np.stack(features, axis=1) @ kernel + bias

    scores = policy.evaluate(inputs.reshape(18, 3), None, np.zeros((2, 10)), starts.ravel())
    np.testing.assert_allclose(scores.outputs.reshape(9, 2, 3), logits, atol=1e-5)
    np.testing.assert_allclose(scores.states[-2:], last_states, atol=1e-5)

    assert policy.outputs is not policy.graph_outputs
    state = fed_state = predicted_state = None
    for t in range(9):
        state = np.zeros((2, 10), np.float32) if state is None else state * ~starts[t, :, None]
        outputs, state = policy.outputs(inputs[t], state)
        np.testing.assert_allclose(outputs, logits[t], atol=1e-5)
        actions, predicted_state = policy.predict(inputs[t], state=predicted_state, done=starts[t])
        assert np.array_equal(actions, logits[t].argmax(-1))
        fed_state = policy.step(inputs[t], S=fed_state, M=starts[t])[2]
    np.testing.assert_allclose([fed_state, predicted_state], [last_states] * 2, atol=1e-5)


@pytest.mark.parametrize(
    ("network", "options"),
    [
        ("lstm", {"nlstm": 4}),
        ("lstm", {"nlstm": 4, "value_network": "copy"}),
        ("mlp", {"value_network": layers.GRUCell(4)}),
        ((layers.Dense(4), layers.LSTMCell(3)), {"value_network": "mlp"}),
    ],
)
def test_a_rollout_equals_stepping_by_hand_across_episodes_and_time_limits(network, options):
    gaussian = spaces.Box(-50, 50, (1,))
    env = DummyVecEnv([functools.partial(Counter, n, n == 2, n != 2, action_space=gaussian) for n in (2, 3, 5)])
    policy = shaken_policy(network, env, **options)
    policy.pdtype.logstd.assign([[-12.0]])  # so that the actions show the means with which it acted
    collector = RolloutCollector(env, policy.policy, 4, np.random.default_rng(0), bootstrap_time_limits=True)
    collector.begin(env.reset())
    state = None
    for rollout in (collector.collect() for _ in range(3)):
        for t in range(4):
            actions, values, state, _ = policy.step(rollout.obs[t], S=state, M=rollout.starts[t])
            next_values = policy.value(rollout.obs[t] + 1, S=state) * ~(rollout.dones[t] & [True, False, False])
            found = rollout.samples[t, :, 0], rollout.values[t], rollout.next_values[t]
            np.testing.assert_allclose(found, (actions[:, 0] / 50, values, next_values), atol=1e-4)


@pytest.mark.parametrize(("envs", "minibatches", "length"), [(8, 4, 12), (1, 4, 3), (6, 4, 6), (3, 1, 12)])
def test_minibatches_take_whole_envs_or_else_the_longest_stretches_that_fit(envs, minibatches, length):
    run = SimpleNamespace(
        env=SimpleNamespace(num_envs=envs), model=SimpleNamespace(policy=SimpleNamespace(training_state_width=1))
    )
    sequences = Minibatches(run, 12, minibatches, epochs=1).sequences
    assert sequences.shape[1] == length and len(sequences) % minibatches == 0
    assert sorted(sequences.ravel()) == list(range(12 * envs)) and (np.diff(sequences) == envs).all()


@pytest.mark.xla
def test_ppo_replays_each_stretch_from_the_state_that_acted():
    flags = "--env=Pendulum-v1 --network=lnlstm --nlstm=6 --nsteps=120 --nminibatches=4 --noptepochs=1 --log_interval=1"
    run.main(
        [*flags.split(), "--num_env=3", "--num_timesteps=720", "--lr=0", "--value_network=shared", "--log_path=run"]
    )
    assert [float(row["loss/approxkl"]) < 1e-12 for row in read_rows("run/progress.csv")] == [True, True]


def test_a2c_replays_a_rollout_from_the_state_that_acted_and_trains_the_memory():
    env = DummyVecEnv([functools.partial(Noise, VECTORS, length=length) for length in (3, 6)])
    model = a2c.learn("lstm", env, 0, total_timesteps=0, nlstm=4, preset=False)
    collector = RolloutCollector(env, model.policy, 4, np.random.default_rng(0))
    collector.begin(env.reset(seed=0))
    collector.collect()
    batch, before = Batch.of(collector.collect(), gamma=0.9), model.policy_network.cell.get_weights()
    metrics = model.agent.update(batch, 0.1)
    assert batch.state.any() and batch.starts.any()
    assert float(metrics["value_loss"]) == pytest.approx(np.mean((batch.returns - batch.old_values) ** 2), rel=1e-5)
    assert not any(map(np.array_equal, before, model.policy_network.cell.get_weights()))


def test_microbatches_give_the_same_recurrent_update():
    def weights(**options):
        env = DummyVecEnv([lambda: Noise(VECTORS, length=3)] * 4)
        settings = {"nsteps": 4, "nminibatches": 2, "nlstm": 4, "max_grad_norm": None, "seed": 0, "lr": 0.01}
        return flat_weights(ppo2.learn(network="lstm", env=env, total_timesteps=32, **settings, **options))

    np.testing.assert_allclose(weights(microbatch_size=4), weights(), atol=2e-5)
    with pytest.raises(UsageError, match="sequences of 4 steps"):
        weights(microbatch_size=2)


def test_a_model_of_four_envs_resumes_loads_and_plays_on_one_with_a_fresh_state_each_episode():
    def train(folder, **options):
        env = DummyVecEnv([lambda: Counter(7, action_space=spaces.Box(-9, 9, (1,)))] * 4)
        settings = {"network": "lstm", "nlstm": 4, "value_network": "copy", "nsteps": 5, "lr": 0.1}
        return toy.train(folder, env, 80, resume=True, **settings, **options)

    unbroken, _ = train("unbroken"), train("run", callbacks=[stop_at(40)])
    assert np.array_equal(flat_weights(train("run")), flat_weights(unbroken))
    assert unbroken.initial_state.shape == (4, 16)
    assert unbroken.step(np.zeros(1), S=unbroken.initial_state, M=[False])[2].shape == (1, 16)

    env = Counter(3, action_space=spaces.Box(-9, 9, (1,)))
    baselines.evaluate(baselines.load("run"), env, episodes=2)
    first, second = np.reshape(env.actions, (2, 3))
    assert np.array_equal(first, second) and first[2] != unbroken.predict(np.full(1, 2.0))[0]
    with pytest.raises(UsageError, match=r"1 observation\(s\) need \(1, 8\)"):
        unbroken.predict(np.zeros(1), state=np.ones((4, 8)))


@pytest.mark.parametrize(
    ("network", "options", "width", "steps"),
    [
        ("cnn_lstm", {"pad": "SAME"}, 256, 0),
        ("cnn_lnlstm", {"pad": "SAME", "nlstm": 4}, 8, 10),
        ("impala_cnn_lstm", {"depths": [2]}, 512, 0),
    ],
)
def test_the_convolutional_recurrent_networks_act_and_load_and_one_trains(network, options, width, steps):
    env = Noise(spaces.Box(0, 255, (8, 8, 1), np.uint8))
    model = a2c.learn(network, env, total_timesteps=steps, seed=0, preset=False, **options)
    model.save("model")
    image = env.observation_space.sample()
    state = model.predict(image)[1]
    assert state.shape == (1, width) and np.array_equal(state, baselines.load("model").predict(image)[1])


def test_a_keras_rnn_layer_stands_for_its_cell_and_can_be_copied():
    network = layers.GRU(5)
    policy = build_policy(Noise(VECTORS), network, value_network="copy")(2)
    assert policy.initial_state.shape == (2, 10)
    assert policy.policy_network.cell is network.cell is not policy.value_network.cell
