"""`acktr.learn` as users call it."""

import inspect
from pathlib import Path

import keras
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError
from baselines.acktr import fisher, learn
from baselines.acktr.agent import Agent
from tests.a2c.updates import probed_weights
from tests.envs import Counter, Endless, LampAndSwitch, Noise
from tests.learning import check_identity
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights, read_rows, stop_at

layers = keras.layers
VECTOR, IMAGE = spaces.Box(-1, 1, (4,)), spaces.Box(0, 255, (8, 8, 1), np.uint8)


@unoptimized_graphs()
def train(env, updates, network="mlp", nsteps=8, options=None, **keywords):
    """The model, and its flat weights after each update."""
    history, options = [], options or {}
    callbacks = [lambda status: history.append(flat_weights(status.model)), *options.get("callbacks", [])]
    options = RunOptions(**{**options, "callbacks": callbacks})
    return learn(network, env, 0, updates * nsteps, nsteps=nsteps, options=options, preset=False, **keywords), history


@pytest.fixture
def optimizers(monkeypatch):
    """Those that the runs make."""
    made, make = [], Agent.make_optimizer
    monkeypatch.setattr(Agent, "make_optimizer", lambda *args, **kw: made.append(make(*args, **kw)) or made[-1])
    return made


def diagonal_sizes(kfac):
    return [factor.width for factor in kfac.fisher.factors if factor.vectors is None]


def test_the_signature_is_that_of_baselines():
    assert [(name, option.default) for name, option in inspect.signature(learn).parameters.items()][2:16] == [
        *{"seed": None, "total_timesteps": 40_000_000, "gamma": 0.99, "log_interval": 100}.items(),
        *{"nsteps": 20, "ent_coef": 0.01, "vf_coef": 0.5, "vf_fisher_coef": 1.0, "lr": 0.25}.items(),
        *{"max_grad_norm": 0.5, "kfac_clip": 0.001, "save_interval": None, "lrschedule": "linear"}.items(),
        ("load_path", None),
    ]


def test_log_keys_and_periodic_models():
    model, history = train(Counter(), 5, options={"log_path": "run"}, log_interval=2, save_interval=4)
    rows = read_rows("run/progress.csv")
    assert [row["nupdates"] for row in rows] == ["1", "2", "4", "5"]
    assert {key for key in rows[0] if not key.startswith("run/")} == {
        *("nupdates", "total_timesteps", "fps", "policy_entropy", "policy_loss", "value_loss"),
        *("explained_variance", "eprewmean", "eplenmean"),
    }
    assert np.array_equal(flat_weights(baselines.load("run/checkpoints/00004")), history[3])
    assert Path("run/model.safetensors").stat().st_size < 1.5 * flat_weights(model).nbytes


def test_identity():
    check_identity(learn, "multi_discrete")


@pytest.mark.parametrize(
    ("observation", "keywords"),
    [(1.0, {}), (0.0, {"layer_norm": True}), (1e4, {"nsteps": 1, "value_network": "copy"})],
)
def test_a_constant_observation_and_a_batch_of_one_stay_finite(observation, keywords, optimizers):
    env = Endless(action_space=spaces.Box(-1, 1, (1,)))
    env.observe = lambda: np.float32([observation])
    _, history = train(env, 60, num_hidden=8, **keywords)
    assert np.isfinite(history).all() and not np.array_equal(history[-2], history[-3])
    assert all(np.isfinite(array).all() for array in optimizers[0].get_state().values())


@pytest.mark.parametrize(
    ("env", "network", "keywords"),
    [
        (Noise(IMAGE, spaces.MultiBinary(3)), "impala_cnn", {"depths": [2]}),
        (Noise(IMAGE, spaces.Box(-1, 1, (2, 2))), "cnn_small", {"pad": "SAME", "value_network": "copy"}),
        (LampAndSwitch(), "mlp", {"num_hidden": 8}),
    ],
)
def test_the_stock_networks_have_kronecker_factors_throughout(env, network, keywords, optimizers):
    _, history = train(env, 13, network, lr=0.02, lrschedule="constant", **keywords)
    assert diagonal_sizes(optimizers[0]) == []
    assert all(np.any(factor.values) for factor in optimizers[0].fisher.factors)
    assert np.isfinite(history).all() and not np.array_equal(history[-1], history[-2])


def test_unusual_layers_train_by_their_diagonals_and_are_left_as_they_were(optimizers):
    class Folded(keras.Layer):
        """Its dense layer sees two rows for each sample."""

        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(3)

        def call(self, rows):
            return keras.ops.reshape(self.dense(keras.ops.reshape(rows, (-1, 2))), (-1, 6))

    last = layers.Dense(5, "relu")
    network = keras.Sequential([Folded(), layers.LayerNormalization(), last])
    _, history = train(Noise(VECTOR, spaces.MultiDiscrete([2, 3])), 14, network, lr=0.02)
    assert diagonal_sizes(optimizers[0]) == [6, 3, 6, 6]
    assert (history[-3] != history[-2])[:21].all()
    assert last.activation is keras.activations.relu and "call" not in vars(last)


def test_a_recurrent_network_is_refused():
    with pytest.raises(UsageError, match="acktr can't train a recurrent network"):
        train(Counter(), 1, "lstm", nlstm=4)


@pytest.mark.parametrize("name", ["optimizer", "nprocs", "is_async"])
def test_what_would_have_no_effect_is_refused(name):
    with pytest.raises(UsageError, match=name):
        train(Counter(), 1, **{name: "adam" if name == "optimizer" else 1})


def test_regularisers_added_losses_and_constraints_apply():
    weights = probed_weights(learn, total_timesteps=4, nsteps=4, lr=0.1, lrschedule="constant", max_grad_norm=None)
    assert weights == pytest.approx([1 - 0.1 * 2, 1 - 0.1 * 2, 0.25])


def test_a_loaded_model_has_no_cold_start_and_waits_for_its_factors():
    saved, _ = train(Noise(VECTOR), 2, num_hidden=8)
    saved.save("saved")
    _, history = train(Noise(VECTOR), 12, num_hidden=8, load_path="saved")
    assert [np.array_equal(weights, flat_weights(saved)) for weights in history] == [True] * 10 + [False] * 2


def test_a_resume_is_exact_in_the_cold_start_and_between_decompositions(monkeypatch):
    monkeypatch.setattr(fisher, "WIDEST_AT_EVERY_UPDATE", 4)
    _, unbroken = train("CartPole-v1", 20, num_hidden=8)
    history = []
    for stop in (5, 14, 20):
        options = {"log_path": "run", "resume": True, "callbacks": [stop_at(8 * stop)]}
        history += train("CartPole-v1", 20, options=options, num_hidden=8)[1]
    assert np.array_equal(history, unbroken)
