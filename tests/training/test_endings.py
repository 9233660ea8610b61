"""Every way that a run can end saves what can be saved, and metadata.json says which it was."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import NonFiniteError, RunOptions, UsageError, logger, run
from baselines._training import checkpointing
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize
from tests import toy
from tests.contract import subjects
from tests.contract.subjects import subject
from tests.envs import Breaks, Counter, Spoiled
from tests.support import flat_weights, read_rows


def ended():
    return json.loads(Path("run/metadata.json").read_text()).get("ended", "absent")


def test_the_end_is_recorded_and_a_resume_clears_it():
    while_running = []

    def learn(callback):
        callbacks = [lambda status: while_running.append(ended()), callback]
        options = RunOptions(log_path="run", resume=True, callbacks=callbacks)
        toy.learn(env="CartPole-v1", total_timesteps=96, seed=0, options=options)

    learn(lambda status: True)
    assert ended() == "stopped_early"
    with pytest.raises(KeyboardInterrupt):
        learn(lambda status: signal.raise_signal(signal.SIGINT))
    assert ended() == "interrupted"
    learn(lambda status: False)
    assert ended() == "completed"
    assert while_running == ["absent"] * 3
    last_logged = logger.read_csv("run/progress.csv")["misc/time_elapsed"].iloc[-1]
    assert json.loads(Path("run/metadata.json").read_text())["training_seconds"] > last_logged


def train(env, steps=256, **options):
    options = RunOptions(log_path="run", resume=True, **options)
    return toy.learn(env=env, total_timesteps=steps, seed=0, options=options)


def test_an_env_that_raises_leaves_the_latest_model_and_a_checkpoint(capsys):
    seen = []
    Path("fault").touch()
    with pytest.raises(RuntimeError, match="the simulator broke") as failure:
        train(Breaks(at_step=100), callbacks=[lambda status: seen.append(flat_weights(status.model))])
    (note,) = failure.value.__notes__
    assert f"The model of step 96 is saved in {Path('run/model.safetensors').absolute()}" in note
    assert "Stopped at step 96, with a checkpoint" in note and ended() == "failed"
    assert np.array_equal(flat_weights(baselines.load("run")), seen[-1])

    os.remove("fault")
    train(Breaks())
    said = capsys.readouterr().out
    assert "Resuming at step 96" in said and "inexact. The run failed in the middle of an update" in said
    assert ended() == "completed"


def test_what_an_env_keeps_between_episodes_outlasts_its_failure():
    Path("fault").touch()
    with pytest.raises(RuntimeError):
        train(Breaks(at_step=100))
    os.remove("fault")
    train(env := Breaks(), steps=128)
    assert len(env.actions) == 99 + 32


def test_a_worker_that_dies_costs_only_the_envs(capsys):
    def kill_the_worker(status):
        if status.steps == 64:
            os.kill(env._pool._workers[0].process.pid, signal.SIGKILL)

    with SubprocVecEnv([Counter], context="fork") as env, pytest.raises(RuntimeError, match="died"):
        train(env, callbacks=[kill_the_worker])
    train(Counter())
    said = capsys.readouterr().out
    assert "Resuming at step 64" in said and "so the envs start anew" in said


@pytest.mark.parametrize("alg", ["acer", "her", "r2d2", "rnd", "ddpg"])
def test_algorithms_with_a_replay_or_a_memory_go_on_after_a_failure(alg, capsys):
    def learn():
        env = subject(alg).adapted(Breaks(at_step=150, action_space=subject(alg).action_space))
        return subjects.learn(alg, "run", env, 256, resume=True)

    Path("fault").touch()
    with pytest.raises(RuntimeError, match="the simulator broke"):
        learn()
    os.remove("fault")
    learn()
    assert "failed in the middle of an update" in capsys.readouterr().out and ended() == "completed"


def test_a_recent_checkpoint_stays_the_one_to_resume_from(capsys):
    Path("fault").touch()
    with pytest.raises(RuntimeError) as failure:
        train(Breaks(at_step=100), checkpoint_interval=64)
    assert "Stopped at step 96, and the last checkpoint is of step 64" in failure.value.__notes__[0]
    os.remove("fault")
    resumed = train(Breaks())
    shutil.rmtree("run")
    assert np.array_equal(flat_weights(resumed), flat_weights(train(Breaks())))


def test_a_callback_that_raises_costs_nothing(capsys):
    with pytest.raises(ZeroDivisionError):
        train("CartPole-v1", callbacks=[lambda status: 1 / (status.steps - 32) > 9])
    resumed = train("CartPole-v1")
    said = capsys.readouterr().out
    assert "Resuming at step 32" in said and "inexact" not in said
    assert [row["misc/total_timesteps"] for row in read_rows("run/progress.csv")] == ["32", "256"]
    shutil.rmtree("run")
    assert np.array_equal(flat_weights(resumed), flat_weights(train("CartPole-v1")))


def test_an_env_that_exits_has_failed_like_any_other(capsys):
    with pytest.raises(SystemExit):
        train(
            gymnasium.wrappers.TransformReward(env := Counter(), lambda r: sys.exit(3) if len(env.actions) > 70 else r)
        )
    assert "Stopped at step 64, with a checkpoint" in capsys.readouterr().err


def test_without_a_checkpoint_the_way_on_is_the_model(capsys):
    with pytest.raises(KeyboardInterrupt):
        train("CartPole-v1", callbacks=[lambda status: signal.default_int_handler(signal.SIGINT, None)])
    assert "start a new run with load_path=" in capsys.readouterr().err
    with pytest.raises(UsageError, match="--load_path="):
        train("CartPole-v1")


def test_a_failure_never_replaces_an_exact_checkpoint_of_the_same_step(monkeypatch, capsys):
    monkeypatch.setattr(checkpointing, "SECONDS_BETWEEN_CHECKPOINTS", 0)  # as if the env had hung before it raised
    Path("fault").touch()
    with pytest.raises(RuntimeError):
        train(Breaks(at_step=100), checkpoint_interval=32)
    os.remove("fault")
    train(Breaks())
    assert "middle of an update" not in capsys.readouterr().out


@pytest.mark.parametrize("normalizes", [False, True])
def test_after_a_nan_only_a_sound_model_is_saved(normalizes):
    env = DummyVecEnv([lambda: Spoiled("observation", np.nan, at_step=70)])
    with pytest.raises(NonFiniteError):
        train(VecNormalize(env) if normalizes else env)
    assert [file.name for file in Path("run").rglob("*.safetensors")] == ([] if normalizes else ["model.safetensors"])


@pytest.mark.parametrize("name", ["SIGHUP", "SIGUSR1", "SIGUSR2"])
def test_the_signals_of_terminals_and_schedulers_stop_with_a_checkpoint(name):
    number = getattr(signal, name)
    signal.signal(number, signal.SIG_DFL)  # nohup would have it ignored

    def warn_twice_and_then_terminate(status):
        for each in (number, number, signal.SIGTERM) if status.steps == 64 else ():
            signal.raise_signal(each)

    with pytest.raises(SystemExit) as stop:
        train("CartPole-v1", callbacks=[warn_twice_and_then_terminate])
    assert stop.value.code == 128 + number and signal.getsignal(number) == signal.SIG_DFL
    assert ended() == "interrupted" and Path("run/checkpoints/step-000000000064/run.safetensors").exists()


@pytest.mark.parametrize("is_ignored", [True, False])
def test_a_signal_that_the_program_ignores_or_uses_for_itself_stops_nothing(is_ignored):
    heard = []
    signal.signal(signal.SIGHUP, signal.SIG_IGN if is_ignored else lambda *_: heard.append(1))
    try:
        train("CartPole-v1", 64, callbacks=[lambda status: signal.raise_signal(signal.SIGHUP)])
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
    assert ended() == "completed" and len(heard) == (0 if is_ignored else 2)


@pytest.fixture
def small_disk():
    """A real file system that can be filled."""
    disk = Path("disk").absolute()
    disk.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", str(disk)]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a file system needs root")
    yield disk
    subprocess.run(["umount", "--lazy", str(disk)], check=True)


@pytest.mark.parametrize("save_path", ["final", None])
def test_on_a_full_disk_the_model_goes_wherever_there_is_room(save_path, small_disk, capsys):
    flags = [f"--alg={toy.ALG}", "--env=tests.envs:FillsDisk-v0", "--log_path=disk/run"]
    with pytest.raises(SystemExit) as stop:
        run.main([*flags, "--num_timesteps=1e5", "--log_interval=1", f"--save_path={save_path}"])
    said = capsys.readouterr().err
    assert stop.value.code == 1 and "No space left" in said
    place = Path(re.search(r"The model of step [\d,]+ is saved in (.*)", said)[1])
    assert place.parent == Path.cwd() and (place.name == "final") == bool(save_path)
    assert baselines.load(place).predict([0.0])[0] in (0, 1)


def test_a_save_path_without_room_names_the_model_in_the_runs_folder(small_disk, capsys):
    flags = [f"--alg={toy.ALG}", "--env=tests.envs:FillsDisk-v0", "--log_path=run"]
    with pytest.raises(SystemExit):
        run.main([*flags, "--num_timesteps=128", "--save_path=disk/final"])
    assert f"The model is saved in {Path.cwd()}/run/model.safetensors" in capsys.readouterr().err
    assert ended() == "completed"
