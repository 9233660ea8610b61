"""Options past their limits, alone and as products."""

import contextlib
import re
import tracemalloc
import typing
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.classic_control import CartPoleEnv

from baselines import RunOptions, UsageError, _limits, _memory, run
from baselines._algorithms import ALGORITHMS
from baselines._arguments import conform, options_of
from baselines._sweep.grid import jobs_of, read_grid
from baselines.common import models
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecFrameStack
from baselines.kit import keras, tf

# They cost time and no memory, or at most what the data or a checked replay or rollout has.
UNLIMITED = {
    *("total_timesteps", "seed", "max_episodes", "max_iters", "nb_epochs", "nb_epoch_cycles", "n_cycles"),
    *("log_interval", "save_interval", "print_freq", "checkpoint_freq", "policy_save_interval", "eval_interval"),
    *("checkpoint_interval", "keep_checkpoints", "learning_starts", "replay_start", "init_rollouts", "cloning_steps"),
    *("train_freq", "policy_delay", "target_network_update_freq", "target_update_interval", "target_update_period"),
    *(
        "param_noise_adaption_interval",
        "prioritized_replay_beta_iters",
        "nb_eval_steps",
        "sde_sample_freq",
        "dropped_quantiles",
        "snapshot_interval",
    ),
    *("buffer_size", "horizon", "expert_episodes", "num_demo", "save_video_interval", "save_video_length"),
    *("survey_steps", "tiles", "tilings", "order"),  # sarsa limits the weights that these give
    *("rollout_length", "num_options"),  # their annotations have small ranges
}


def is_count(annotation):
    is_function = typing.get_origin(annotation) is typing.get_origin(typing.Callable)
    return annotation is int or (not is_function and any(map(is_count, typing.get_args(annotation))))


def test_the_manual_has_the_table():
    page = (Path(__file__).parents[2] / "docs/reference/files.md").read_text()
    rows = re.findall(r"^\| (.+) \| ([\d,]+) \|(.*)\|$", page, re.MULTILINE)
    shown = [(int(most.replace(",", "")), what.lower(), tuple(re.findall(r"\w+", names))) for what, most, names in rows]
    assert shown == _limits.TABLE


def test_every_count_has_a_limit_or_needs_none():
    stock = [factory for factory in models._factories.values() if factory.__module__ == models.__name__]
    functions = [*(run.get_learn_function(alg) for alg in ALGORITHMS), *stock, RunOptions]
    checked = set()
    for function in functions:
        options = options_of(function)
        required = {name: "mlp" if name == "network" else 1 for name in options.keys() & {"network", "env"}}
        required |= dict.fromkeys(options.keys() & {"total_timesteps"}, 1)
        for name in {name for name, option in options.items() if is_count(option.annotation)} - UNLIMITED:
            assert name in _limits.OF_OPTION, f"Give {name} a limit, or list it as one that needs none."
            most = _limits.OF_OPTION[name].most
            of_lists = dict.fromkeys(("hiddens", "depths", "strides"), lambda n: [n])
            wrap = {"convs": lambda n: [[n, 1, 1]], **of_lists}.get(name, int)
            assert conform(name, wrap(most), options[name].annotation) == wrap(most)
            with pytest.raises(UsageError, match=f"{name} asks for {most + 1:,}, and the limit is {most:,}"):
                function(**required, **{name: wrap(most + 1)})
            checked.add(name)
    assert {"nsteps", "num_hidden", "convs", "eval_episodes", "num_atoms"} <= checked


@pytest.mark.parametrize(
    "flag", ["--num_env=1e5", "--nsteps=1e9", "--batch_size=1e9", "--num_hidden=1e7", "--num_layers=1e6"]
)
def test_the_command_refuses(flag, capsys):
    alg = "deepq" if "batch" in flag else "ppo2"
    with pytest.raises(SystemExit) as caught:
        run.main([f"--alg={alg}", "--env=CartPole-v1", "--log_path=out", flag])
    assert caught.value.code == 2 and "the limit is" in capsys.readouterr().err and not list(Path().glob("out/*"))


def test_a_users_own_option_of_the_same_name_has_no_limit():
    assert conform("layers", 10**6, int) == 10**6


@contextlib.contextmanager
def nothing_large_is_made():
    def create(create_variable, **keywords):
        assert np.prod(keywords.get("shape") or (), dtype=float) < 10**7
        return create_variable(**keywords)

    tracemalloc.start()
    try:
        with tf.variable_creator_scope(create):
            yield
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("alg", "keywords", "message"),
    [
        ("ppo2", {"nsteps": 2**25, "envs": 4}, "134,217,728 steps.* nsteps=33554432, num_env=4"),
        ("a2c", {"nsteps": 2**24, "envs": 4}, "An update would take"),
        ("ppo2", {"nsteps": 2**20, "noptepochs": 5000}, "An update would take.*noptepochs=5000"),
        ("acer", {"nsteps": 40_000, "replay_ratio": 5000}, "replay_ratio=5000"),
        ("trpo_mpi", {"timesteps_per_batch": 10**7, "num_hidden": 4096}, "An update would take"),
        ("deepq", {"batch_size": 10**6, "hiddens": [1024]}, "An update would take"),
        ("ddpg", {"batch_size": 10**5, "nb_train_steps": 10**5}, "nb_train_steps=100000"),
        ("deepq", {"batch_size": 10**6, "n_step": 10**4}, "n_step=10000"),
        ("r2d2", {"batch_size": 10**4, "sequence_length": 10**4}, "sequence_length=10000"),
        ("qrdqn", {"num_quantiles": 16_000}, "num_quantiles=16000"),
        ("mpo", {"batch_size": 10**5, "num_samples": 10**4}, "num_samples=10000"),
        ("mpo", {"batch_size": 10**4, "num_hidden": 128, "rollout_length": 64}, "rollout_length=64"),
        ("ppo2", {"num_hidden": 4096, "num_layers": 100}, "limit is 1,000,000,000 weights"),
        ("ppo2", {"num_hidden": 4096, "num_layers": 10, "value_network": "copy"}, "Training at least 302,"),
        ("td3", {"num_hidden": 4096, "num_layers": 4}, "Training at least 201,"),
        ("deepq", {"hiddens": [4096] * 12}, "Training at least"),
        ("deepq", {"hiddens": [1] * 1001}, "1,001 entries"),
        ("ppo2", {"network": "lstm", "nlstm": 60_000}, "weights in a model"),
        ("ppo2", {"network": lambda x: keras.layers.Dense(10**9)(x)}, "weights in a model"),
        ("acktr", {"num_hidden": 30_000, "num_layers": 1}, "K-FAC on layers"),
    ],
)
def test_products_are_refused_before_they_are_allocated(alg, keywords, message, monkeypatch):
    monkeypatch.setattr(_memory, "machine_memory", lambda: 4 * 10**9)
    keywords, learn = {"network": "mlp", **keywords}, run.get_learn_function(alg)
    env_id = "Pendulum-v1" if alg in ("ddpg", "td3", "mpo") else "CartPole-v1"
    env = make_vec_env(env_id, None, keywords.pop("envs", 1), 0, force_dummy=True)
    with nothing_large_is_made(), pytest.raises(UsageError, match=message):
        learn(env=env, total_timesteps=10**5, options=RunOptions(log_path="out"), **keywords)
    assert not Path("out").exists()


def test_convolutions_and_frames_are_counted(monkeypatch):
    monkeypatch.setattr(_memory, "machine_memory", lambda: 10**6)
    for network in (models.conv_only([[2048, 3, 1]] * 50), models.impala_cnn([2048] * 10)):
        with nothing_large_is_made(), pytest.raises(UsageError, match="weights in a model"):
            network(keras.Input((8, 8, 3)))
    with pytest.raises(UsageError, match="Stacks of 1,000 frames in 40 envs"):
        VecFrameStack(make_vec_env("CartPole-v1", None, 40, 0, force_dummy=True), 1000)


def test_a_vector_env_object_may_have_more_envs_than_the_limit(monkeypatch):
    monkeypatch.setitem(_limits.OF_OPTION, "num_env", _limits.ENVS._replace(most=2))
    with pytest.raises(UsageError, match="the limit is 2 envs"):
        make_vec_env("CartPole-v1", None, 3, 0)
    env = DummyVecEnv([CartPoleEnv] * 3)
    model = run.get_learn_function("a2c")(network="mlp", env=env, total_timesteps=0)
    assert spaces.Discrete(2).contains(model.predict(np.zeros(4))[0])


@pytest.mark.parametrize(("seeds", "values"), [("1e6", 1), ("1e9", 1), ("100", 100), (None, 1000)])
def test_a_sweep_of_a_million_jobs_is_refused(seeds, values):
    listed = ",".join(map(str, range(1, values + 1)))
    with nothing_large_is_made(), pytest.raises(UsageError, match=r"at least 1,000,000.* the limit is 100,000 jobs"):
        jobs_of(read_grid({"env": "E-v0", "a": listed, "b": listed}, None, seeds), lambda *_: {"a", "b"})


def test_a_sweep_counts_only_the_options_that_apply():
    listed = ",".join(map(str, range(1000)))
    assert len(jobs_of(read_grid({"env": "E-v0", "a": listed, "b": listed}, None, None), lambda *_: {"a"})) == 1000
