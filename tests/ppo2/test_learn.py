import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError, kit, logger, ppo2
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from tests import toy
from tests.a2c.updates import skip_updates
from tests.envs import Counter, Endless, Noise
from tests.shortcuts import unoptimized_graphs
from tests.support import TINY, flat_weights, read_rows


@unoptimized_graphs()
def learn(folder="run", env="CartPole-v1", total_timesteps=128, **arguments):
    options = RunOptions(log_path=folder)
    return ppo2.learn(
        env=env,
        total_timesteps=total_timesteps,
        **{**TINY, "preset": False, "seed": 0, "options": options, **arguments},
    )


@pytest.fixture
def calls(monkeypatch):
    """What each update is given."""
    noted, compile_update = [], kit.Run.compile

    def noting(run, function):
        update = compile_update(run, function)

        def call(batch, minibatches, now):
            noted.append({"batch": type(batch)(*map(np.copy, batch)), "minibatches": minibatches, **now._asdict()})
            return update(batch, minibatches, now)

        return call

    monkeypatch.setattr(kit.Run, "compile", noting)
    return noted


def test_a_gamma_of_one_does_not_bootstrap(monkeypatch):
    given = skip_updates(monkeypatch)
    learn(env=Endless(), total_timesteps=32, gamma=1, lam=1)
    np.testing.assert_allclose(given[0][0].returns, np.tile([4, 3, 2, 1], 8), atol=1e-5)


def test_a_run_without_a_seed_records_one_that_repeats_it():
    first = toy.train("a", "CartPole-v1", 16, seed=None)
    seed = json.loads(Path("a/metadata.json").read_text())["seed"]
    assert np.array_equal(flat_weights(first), flat_weights(toy.train("b", "CartPole-v1", 16, seed=seed)))


def test_logs_schedules_and_hooks(calls):
    events = []
    model = learn(
        env=DummyVecEnv([Counter] * 2),
        total_timesteps=5 * 64 + 10,
        lr=lambda f: 0.01 * f,
        cliprange=lambda f: 0.2 * f,
        cliprange_vf=lambda f: f,
        ent_coef=lambda f: 0.5 * f,
        log_interval=2,
        save_interval=3,
        init_fn=lambda: events.append("init"),
        update_fn=events.append,
    )

    assert events == ["init", 1, 2, 3, 4, 5]
    settings = [[call["lr"], call["cliprange"], call["cliprange_vf"], call["ent_coef"]] for call in calls]
    np.testing.assert_allclose(settings, np.outer([1, 0.8, 0.6, 0.4, 0.2], [0.01, 0.2, 1, 0.5]))
    epochs = calls[0]["minibatches"].reshape(2, 64)
    assert (np.sort(epochs) == np.arange(64)).all() and (epochs[0] != epochs[1]).any()

    rows = read_rows("run/progress.csv")
    misc = "serial_timesteps", "nupdates", "total_timesteps", "explained_variance", "time_elapsed"
    losses = "policy_loss", "value_loss", "policy_entropy", "approxkl", "clipfrac"
    assert {key for key in rows[0] if not key.startswith("run/")} == {
        "fps",
        "eprewmean",
        "eplenmean",
        *(f"misc/{k}" for k in misc),
        *(f"loss/{k}" for k in losses),
    }
    assert [int(row["misc/total_timesteps"]) for row in rows] == [64, 128, 256, 320]
    assert (rows[-1]["misc/serial_timesteps"], rows[-1]["eprewmean"], rows[-1]["eplenmean"]) == ("160", "3.0", "3.0")
    assert sorted(path.name for path in Path("run/checkpoints").glob("0*")) == ["00001", "00003"]
    assert np.array_equal(flat_weights(baselines.load("run")), flat_weights(model))


def test_a_budget_below_one_rollout_trains_once_and_warns(capsys):
    env = Counter()
    toy.train("run", env, 10, nsteps=32)
    assert len(env.actions) == 32
    assert "10 steps are less than one update, so this run takes 32" in capsys.readouterr().out


def test_actions_are_clipped_for_the_env_but_not_for_learning(calls):
    env = Counter(action_space=spaces.Box(-1, 1, (1,)))
    learn(env=env, total_timesteps=32, nminibatches=1, noptepochs=1)

    samples = calls[0]["batch"].samples
    assert np.abs(samples).max() > 1.5
    np.testing.assert_array_equal(env.actions, samples.clip(-1, 1))
    (row,) = read_rows("run/progress.csv")
    assert float(row["loss/approxkl"]) < 1e-12  # the first ratios are 1


def test_evaluation_is_logged_and_changes_nothing_that_is_learned():
    def train(folder, **arguments):
        return toy.train(folder, VecNormalize(make_vec_env("CartPole-v1", None, 2, 0)), 128, nsteps=32, **arguments)

    evaluated = train("a", eval_env=VecNormalize(DummyVecEnv([lambda: gymnasium.make("CartPole-v1")])))
    assert all(float(row["eval_eprewmean"]) == float(row["eval_eplenmean"]) > 0 for row in read_rows("a/progress.csv"))
    assert np.array_equal(flat_weights(evaluated), flat_weights(train("b")))


def test_normalize_observations_learns_its_statistics(monkeypatch):
    skip_updates(monkeypatch)
    model = learn(env=Counter(offset=100), total_timesteps=96, normalize_observations=True)
    for copy in (model, baselines.load("run")):
        assert copy.policy.standardize.mean.numpy() == pytest.approx([101], abs=0.02)
        assert copy.policy.input_statistics.count == pytest.approx(96.01)


def test_the_configured_logger_gives_the_folder():
    logger.configure("configured", ["csv"])
    toy.learn(env=make_vec_env("CartPole-v1", None, 2, 0), total_timesteps=128)
    assert {"0.0.monitor.csv", "0.1.monitor.csv", "metadata.json", "model.safetensors", "progress.csv"} <= {
        path.name for path in Path("configured").iterdir()
    }
    assert not Path("configured/.previous").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"gama": 0.9}, "Nothing uses the option 'gama'. Did you mean gamma?"),
        ({"pad": "SAME"}, "The network mlp takes num_layers"),
        ({"network": lambda x: x}, "'num_hidden'. A network that is given as an object takes none"),
        ({"network": "mpl"}, "There is no network 'mpl'"),
        ({"gamma": 1.5}, "gamma must be a number from 0 to 1, not 1.5"),
        ({"nsteps": "32"}, "nsteps must be a whole number of at least 1"),
        ({"num_hidden": 0.5}, "num_hidden must be a whole number"),
        ({"lr": lambda f: -f}, "lr gives -1.0 at f=1"),
        ({"cliprange_vf": 0}, "cliprange_vf must be .* or False or None"),
        ({"nminibatches": 5}, "nminibatches=5 doesn't divide the batch of 32 .* Try nminibatches=4"),
        ({"env": Noise(spaces.Dict(name=spaces.Text(3)))}, "Text observations are not supported"),
        ({"env": object()}, "is not an env"),
        ({"load_path": "absent"}, "There is no model file at absent"),
        ({"options": {"log_path": "x"}}, "options must be a RunOptions"),
        ({"model_fn": lambda **_: 3}, "model_fn"),
        ({"eval_env": "Pendulum-v1"}, "doesn't fit this env"),
    ],
)
def test_bad_input_is_refused_before_any_file_is_written(arguments, message):
    with pytest.raises(UsageError, match=message):
        learn(**arguments)
    assert not Path("run").exists()


def test_values_are_clipped_like_the_ratio_unless_that_is_off(monkeypatch):
    given = skip_updates(monkeypatch)
    for setting in (None, False):
        learn(total_timesteps=32, cliprange=0.3, cliprange_vf=setting, ent_coef=0.5)
    assert [(now.cliprange_vf, now.ent_coef) for _, _, now in given] == [(0.3, 0.5), (None, 0.5)]


def test_an_auxiliary_loss_is_refused_where_it_would_see_other_images_than_the_policy():
    settings = {"network": "conv_only", "convs": [[2, 3, 2]], "auxiliary": "vae", "normalize_observations": True}
    with pytest.raises(UsageError, match="auxiliary would see other images"):
        ppo2.learn(env=Noise(spaces.Box(0, 1, (8, 8, 1))), total_timesteps=32, preset=False, **settings)
