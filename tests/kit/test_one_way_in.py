"""The command and `learn()` are one entrance: the same keywords, presets, saved settings and algorithms."""

import inspect
import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import RunOptions, UsageError, kit, logger, ppo2, run, sac
from baselines.__main__ import main
from baselines.common.cmd_util import common_arg_parser, make_vec_env
from tests import toy
from tests.envs import Counter
from tests.forks import Command
from tests.support import ROOT, TINY, copied_after, flat_weights, has_resumed_exactly, read_rows, run_python

POLE = {"env": "CartPole-v1", "seed": 0}


@pytest.fixture(scope="module")
def short_runs():
    """Graphs stay optimised here, because their bits are compared with those of other processes."""


def metadata(folder="run"):
    return json.loads(Path(folder, "metadata.json").read_text())


def flags_for(keywords):
    names = {"total_timesteps": "num_timesteps"}
    return [f"--{names.get(name, name)}={value}" for name, value in keywords.items()]


def test_each_training_flag_is_a_keyword():
    flags = vars(common_arg_parser().parse_args([])).keys() - {"alg", "play", "num_timesteps"}
    of_run = inspect.signature(RunOptions).parameters.keys()
    assert flags | of_run | {"total_timesteps"} <= inspect.signature(toy.learn).parameters.keys()


@pytest.mark.parametrize(
    ("alg", "keywords"),
    [
        ("ppo2", {"env": "CartPole-v1", "nsteps": 8, "noptepochs": 1, "num_layers": 0}),
        (toy.ALG, {"env": "Pendulum-v1", "num_env": 2, "normalize": True, "env_kwargs": {"g": 2}, "num_hidden": 3}),
        (toy.ALG, {"env": "Pendulum-v1", "reward_scale": 0.1, "bootstrap_time_limits": False, "env_type": "other"}),
        (toy.ALG, {"env": "CartPole-v1", "network": "lstm", "nlstm": 2, "eval_interval": 64, "eval_episodes": 1}),
    ],
    ids=["ppo2's preset", "envs", "rewards", "network and evaluation"],
)
def test_the_same_settings_give_the_same_bits_both_ways(alg, keywords):
    keywords = {"total_timesteps": 128, "seed": 3, **keywords}
    by_command = run.main([f"--alg={alg}", *flags_for(keywords), "--log_path=command"])
    by_call = run.get_learn_function(alg)(**keywords, log_path="call", save_path="final")
    np.testing.assert_equal(by_call.get_state(), by_command.get_state())
    assert np.array_equal(flat_weights(baselines.load("final")), flat_weights(by_command))
    for name in ("arguments", "env", "num_envs", "normalize", "network"):
        assert metadata("call")[name] == metadata("command")[name]
    rows = [read_rows(f"{folder}/progress.csv") for folder in ("call", "command")]
    assert rows[0][-1].keys() == rows[1][-1].keys()
    assert rows[0][-1].get("eval_eprewmean") == rows[1][-1].get("eval_eprewmean")


def make_pole():
    return gymnasium.make("CartPole-v1")


@pytest.fixture
def settled():
    """For a call, its (envs, whether they are normalised, nsteps), with ppo2's presets."""

    @kit.algorithm("settling", toy.Agent, presets=ppo2.defaults)
    def learn(
        *,
        env,
        total_timesteps,
        nsteps=7,
        nminibatches=0,
        noptepochs=0,
        log_interval=0,
        lr=0,
        noise_hold=0,
        sde_sample_freq=0,
        cliprange_vf=0,
        value_network=None,
    ):
        active = kit.current_run()
        active.build()
        found.append((env.num_envs, active.spec.normalizer is not None, nsteps))
        list(active.updates(1))

    found = []
    return lambda env, **keywords: learn(env=env, total_timesteps=0, **keywords) and found.pop()


def test_presets_apply_to_ids_functions_and_envs(settled):
    assert settled("CartPole-v1") == settled(make_pole) == (8, True, 128)
    assert settled(gymnasium.make_vec("CartPole-v1", 8, vectorization_mode="sync")) == (8, True, 128)
    assert settled(make_pole()) == settled(Counter()) == (1, True, 1024)  # the family's preset is for eight
    assert settled(make_pole, num_env=2, normalize=False, nsteps=5) == (2, False, 5)


def test_presets_leave_a_vec_env_alone_and_can_be_switched(settled):
    assert settled(make_vec_env("CartPole-v1", None, 8, 0)) == (8, False, 7)
    assert settled(make_vec_env("CartPole-v1", None, 8, 0), preset=True) == (8, True, 128)
    assert settled("CartPole-v1", preset=False) == settled(make_pole, preset=False) == (1, False, 7)
    model = run.main(["--env=CartPole-v1", "--preset=false", "--num_timesteps=0"])
    assert model.spec.normalizer is None and model.description["value"] == "shared"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"env": Counter(), "num_env": 2}, "num_env is 2, and env holds 1"),
        ({"env": Counter(), "env_kwargs": {"g": 1}}, "env_kwargs applies to envs that are made from an id"),
        ({"log_path": "a", "options": RunOptions(log_path="b")}, "log_path is given both"),
        ({"log_path": "a", "save_path": "a"}, "save_path names the run's folder"),
        ({"eval_env": None, "eval_interval": 5}, "eval_interval needs an env"),
        ({"gama": 0.9}, "Did you mean gamma"),
        ({"model_fn": object}, "'model_fn'"),
        ({"model_fn": object, "network": lambda x: x}, "model_fn"),
    ],
)
def test_a_keyword_that_cannot_apply_is_refused_by_name(keywords, message):
    with pytest.raises(UsageError, match=message):
        ppo2.learn(**POLE | keywords, total_timesteps=64)
    assert not list(Path().iterdir())


def test_none_switches_no_evaluation_on():
    toy.learn(**POLE, total_timesteps=32, log_path="run", eval_interval=None)
    run.main(
        [
            f"--alg={toy.ALG}",
            *flags_for(POLE),
            "--num_timesteps=32",
            "--log_path=off",
            "--eval_env=None",
            "--eval_episodes=1",
        ]
    )
    assert not any("eval_eprewmean" in read_rows(f"{folder}/progress.csv")[0] for folder in ("run", "off"))


def test_a_run_that_began_without_presets_resumes_without_them():
    small = {name: value for name, value in TINY.items() if name != "preset"} | POLE | {"resume": True}
    unbroken = ppo2.learn(**small, total_timesteps=64, preset=False, log_path="unbroken", **copied_after(32, "run"))
    resumed = ppo2.learn(**small, total_timesteps=64, log_path="run")
    assert has_resumed_exactly("run")
    np.testing.assert_equal(resumed.get_state(), unbroken.get_state())


class Rows(logger.KVWriter):
    def __init__(self):
        self.steps, self.is_closed = [], False

    def writekvs(self, kvs):
        self.steps.append(kvs["misc/total_timesteps"])

    def close(self):
        self.is_closed = True


@pytest.mark.parametrize("is_configured", [False, True])
def test_the_users_writers_and_formats_get_every_row_of_a_run_with_its_own_folder(is_configured, capsys):
    if is_configured:
        logger.configure("mine", ["json", "stdout"])
    logger.get_current().output_formats.append(rows := Rows())
    toy.learn(**POLE, total_timesteps=96, log_interval=1, log_path="run")

    assert rows.steps == [32, 64, 96] and not rows.is_closed
    assert logger.read_csv("run/progress.csv")["misc/total_timesteps"].tolist() == rows.steps
    assert capsys.readouterr().out.count("misc/nupdates") == 3
    for folder in ("mine", "run") if is_configured else ():
        assert logger.read_json(f"{folder}/progress.json")["misc/total_timesteps"].tolist() == rows.steps


@pytest.mark.parametrize(
    ("learn", "env", "keywords"),
    [
        (ppo2.learn, "CartPole-v1", {"value_network": "copy", "normalize_observations": True, "num_layers": 1}),
        (ppo2.learn, "CartPole-v1", {"value_network": "shared", "network": "lstm", "nlstm": 3, "normalize": False}),
        (sac.learn, "Pendulum-v1", {"num_hidden": 5, "activation": "tanh", "normalize": True}),
    ],
)
@pytest.mark.parametrize("preset", [False, True])
def test_a_loaded_models_settings_need_not_be_repeated(learn, env, keywords, preset):
    saved = learn(env=env, total_timesteps=0, save_path="model", **keywords)
    loaded = learn(env=env, total_timesteps=0, load_path="model", preset=preset)
    assert loaded.description == saved.description and np.array_equal(flat_weights(loaded), flat_weights(saved))
    assert (loaded.spec.normalizer is None) == (saved.spec.normalizer is None)


@pytest.fixture
def own_module():
    """`mine` is a copy of the toy that leaves the file `imported`. Only other processes may import it."""
    source = Path(toy.__file__).read_text().replace('algorithm("toy"', 'algorithm("shaker"')
    Path("mine.py").write_text(f"{source}\nopen('imported', 'w').close()\n")


def command(line, status=0, **variables):
    with Command(*shlex.split(line), **variables) as running:
        return running.finish(status)


@pytest.mark.usefixtures("own_module")
def test_only_the_users_flag_imports_an_algorithms_module(capsys):
    sweep = "sweep --env=CartPole-v1 --num_timesteps=32 --log_path=all --jobs=1"
    assert "1 of 1 job finished" in command(f"{sweep} --alg=mine:shaker")[0]
    (job,) = Path("all").glob("*/*")
    shutil.copytree(job, "run")
    os.remove("imported")
    lines = [
        "train --load_path=run --num_timesteps=0",
        "train --resume --log_path=run --num_timesteps=64",
        "evaluate run --episodes=1",
        "export run -o policy --format=savedmodel",
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(".")
        for line in lines:
            with pytest.raises(SystemExit, match="2"):
                main(shlex.split(line))
            assert "--alg=mine:shaker" in capsys.readouterr().err
        with pytest.raises(UsageError, match="If you trust mine, import it first"):
            baselines.load("run")
        main(["report", "all", "-o", "report.md"])
    assert "no algorithm 'shaker'" in command(f"{sweep} --alg=shaker", status=2)[1]
    assert not Path("imported").exists() and "mine" not in sys.modules

    for line in lines:
        command(f"{line} --alg=mine:shaker")
    assert read_rows("run/progress.csv")[-1]["misc/total_timesteps"] == "64" and Path("policy/saved_model.pb").exists()


@pytest.mark.usefixtures("own_module")
def test_an_installed_package_offers_its_algorithm_by_an_entry_point():
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[baselines.algorithms]\nshaker = mine:learn\n")
    assert "Did you mean shaker?" in command("train --alg=shakr", status=2)[1] and not Path("imported").exists()
    command("train --alg=shaker --env=CartPole-v1 --num_timesteps=32 --log_path=run")
    assert (metadata()["algorithm"], metadata()["module"]) == ("shaker", "mine")


@pytest.mark.parametrize(("name", "owner"), [("toy", "tests.toy"), ("ppo2", "baselines"), ("policy", "baselines")])
def test_a_taken_name_is_refused(name, owner):
    with pytest.raises(UsageError, match=f"The name '{name}' is taken by {owner}"):
        kit.algorithm(name, toy.Agent)(lambda env, total_timesteps: None)
    assert run.get_learn_function("toy") is toy.learn and run.get_learn_function("ppo2") is ppo2.learn


@pytest.mark.parametrize(
    ("alg", "message"),
    [("absent:mine", "can't be imported .No module named 'absent'"), ("tests.toy:tyo", "no algorithm 'tyo'")],
)
def test_a_wrong_module_or_name_is_refused(alg, message):
    with pytest.raises(UsageError, match=message):
        run.get_learn_function(alg)


HOST = """
import builtins, gc, os, sys

def refuse(*args):
    raise SystemExit(f"the host was touched: {args}")

class Watcher:
    def find_spec(self, name, *_):
        if builtins.__import__ is not usual or not gc.isenabled():
            refuse(name)

usual, os.dup2, gc.freeze, thresholds = builtins.__import__, refuse, refuse, gc.get_threshold()
sys.meta_path.insert(0, Watcher())
from baselines import load, run
run.main(["--alg=tests.toy:toy", "--env=CartPole-v1", "--num_timesteps=32", "--log_path=run"])
print(load("trained").predict([[1, 0, speed] for speed in range(-8, 9)])[0].tolist())
assert not [finder for finder in sys.meta_path if getattr(finder, "__module__", "").startswith("baselines")]
assert (gc.get_freeze_count(), gc.get_threshold()) == (0, thresholds)
"""


def test_as_a_library_the_package_leaves_its_host_alone_and_a_model_acts_as_it_did():
    model = toy.learn(env="Pendulum-v1", total_timesteps=64, normalize=True, save_path="trained")
    actions = model.predict([[1, 0, speed] for speed in range(-8, 9)])[0]
    printed = run_python("-c", HOST, KERAS_BACKEND="torch").stdout.splitlines()[-1]
    assert json.loads(printed) == actions.tolist() and len(np.unique(actions)) > 5


def test_our_commands_and_a_sweeps_new_processes_start_quickly_and_quietly():
    """The threads of a sitecustomize keep the sweep from forking, so its checker and its job each start anew."""
    Path("sitecustomize.py").write_text(
        "import threading, time\nthreading.Thread(target=time.sleep, args=[600], daemon=True).start()\n"
    )
    Path("probe.py").write_text(
        "import gc, sys, gymnasium\nfrom tests.envs import Counter\n"
        "def make():\n"
        "    assert gc.get_freeze_count() > 100_000 and not {'jax', 'matplotlib', 'scipy.signal'} & set(sys.modules)\n"
        "    return Counter()\n"
        "gymnasium.register('Probe-v0', make)"
    )
    flags = f"--alg={toy.ALG}", "--env=probe:Probe-v0", "--num_timesteps=32", "--log_path=all", "--jobs=1"
    result = run_python("-m", "baselines", "sweep", *flags, PYTHONPATH=os.pathsep.join([os.getcwd(), str(ROOT)]))
    (output,) = Path("all").glob("*/*/output.txt")
    assert result.stderr == "" and output.read_text().splitlines()[1].startswith("Logging to")
