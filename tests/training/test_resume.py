import contextlib
import errno
import json
import os
import resource
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import RunOptions, UsageError, bench, kit, logger
from baselines._training import checkpointing
from baselines.common.cmd_util import make_env, make_vec_env
from baselines.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    dummy_vec_env,
)
from baselines.common.vec_env import _episode_record as episode_record
from tests import toy
from tests.envs import Counter, OldCounter
from tests.support import copied_after, episodes_in, flat_weights, has_resumed_exactly, read_rows, stop_at


class Crash(Exception):
    pass


def crash_at(steps):
    def crash(status):
        if status.steps >= steps:
            raise Crash

    return crash


def learn(folder="run", env="CartPole-v1", steps=256, keywords=None, **options):
    keywords = {"seed": 0, "log_interval": 1, "lr": lambda f: 0.01 * f, **(keywords or {})}
    options = RunOptions(log_path=folder, **{"resume": True, **options})
    return toy.learn(env=env, total_timesteps=steps, options=options, **keywords)


def saved_steps(folder="run"):
    return [int(path.name[5:]) for path in sorted(Path(folder, "checkpoints").glob("step-*"))]


def logged_steps(folder="run"):
    return [int(row["misc/total_timesteps"]) for row in read_rows(Path(folder, "progress.csv"))]


def in_workers(env_id, **env_kwargs):
    folder = logger.get_dir()
    makers = [lambda i=i: make_env(env_id, None, 0, i, env_kwargs=env_kwargs, logger_dir=folder) for i in range(3)]
    return SubprocVecEnv(makers, context="fork", in_series=2)


def atari(env_id, frames):
    env = make_vec_env(env_id, None, 1, 0, env_kwargs={"max_num_frames_per_episode": frames}, force_dummy=True)
    return VecFrameStack(env, 4)


@pytest.mark.parametrize(
    ("make", "nsteps"),
    [
        (lambda: VecNormalize(make_vec_env("HalfCheetah-v5", None, 1, 0, env_kwargs={"max_episode_steps": 25})), 32),
        (lambda: VecNormalize(in_workers("Pendulum-v1", max_episode_steps=13)), 16),
        (lambda: atari("ALE/Pong-v5", 200), 32),
        (lambda: atari("BreakoutNoFrameskip-v4", 280), 32),  # lives end before games do
        (lambda: VecMonitor(DummyVecEnv([lambda: gymnasium.make("Blackjack-v1")] * 2), logger.get_dir()), 16),
        (lambda: gymnasium.make_vec("CartPole-v1", 2, vectorization_mode="sync"), 16),
        (lambda: bench.Monitor(OldCounter(), logger.get_dir()), 16),
    ],
    ids=["mujoco", "workers", "pong-v5", "breakout", "vec-monitor", "gymnasium-vector", "old-gym"],
)
def test_a_killed_and_resumed_run_equals_the_unbroken_one(make, nsteps, capsys):
    def train(folder):
        with logger.scoped_configure(folder), contextlib.closing(make()) as env:
            batch = nsteps * getattr(env, "num_envs", 1)
            return learn(None, env, 6 * batch, {"nsteps": nsteps}, **copied_after(4 * batch, "run"))

    unbroken, resumed = train("unbroken"), train("run")

    said = capsys.readouterr().out
    assert "Resuming at step" in said and "inexact" not in said
    np.testing.assert_equal(resumed.get_state(), unbroken.get_state())
    assert episodes_in("run") == episodes_in("unbroken") and all(episodes_in("run").values())
    for name in ("eprewmean", "misc/total_timesteps", "loss/value_loss"):
        assert [row[name] for row in read_rows("run/progress.csv")] == [
            row[name] for row in read_rows("unbroken/progress.csv")
        ]


def test_later_rows_are_set_aside_and_every_log_goes_on(monkeypatch):
    monkeypatch.setenv("OPENAI_LOG_FORMAT", "log,csv,json,tensorboard")

    def add_a_column_late(status):
        if status.steps == 128:
            logger.logkv("late", "=text")

    with pytest.raises(Crash):
        learn(checkpoint_interval=96, callbacks=[add_a_column_late, crash_at(192)])
    with open("run/progress.csv", "a") as file:
        file.write("12.5,half a ro")
    learn(steps=128)

    expected = [32, 64, 96, 128]
    assert logged_steps() == expected
    assert logger.read_json("run/progress.json")["misc/total_timesteps"].tolist() == expected
    assert logger.read_tb("run/tb")["misc/total_timesteps"].tolist() == expected
    set_aside = read_rows("run/.previous/after-step-96/progress.csv")
    assert [row["misc/total_timesteps"] for row in set_aside[:2]] == ["128", "160"]
    assert Path("run/log.txt").read_text().count("seed 0") == 2
    times = [float(row["t"]) for row in read_rows("run/0.0.monitor.csv")]
    assert times == sorted(times) and Path("run/0.0.monitor.csv").read_text().count("#") == 1
    elapsed = [float(row["misc/time_elapsed"]) for row in read_rows("run/progress.csv")]
    assert elapsed == sorted(elapsed)


def test_a_notebook_resumes_with_its_live_env_and_logger():
    unbroken = learn("unbroken", gymnasium.make("CartPole-v1"))
    logger.configure("run")
    env = bench.Monitor(gymnasium.make("CartPole-v1"), "run/0.0")
    with pytest.raises(Crash):
        learn(None, env, checkpoint_interval=96, callbacks=[crash_at(160)])
    assert np.array_equal(flat_weights(learn(None, env)), flat_weights(unbroken))
    assert (episodes_in("run"), logged_steps()) == (episodes_in("unbroken"), logged_steps("unbroken"))
    assert env.get_total_steps() == 256


def test_a_finished_run_stays_finished_until_it_is_extended(capsys):
    first = learn(steps=128, keywords={"seed": None})
    assert np.array_equal(flat_weights(learn(steps=128, keywords={"seed": None})), flat_weights(first))
    assert "complete at step 128" in capsys.readouterr().out

    fractions = []
    learn(steps=256, keywords={"seed": None, "lr": lambda f: fractions.append(f) or 0.01 * f})

    assert "now ends at step 256 instead of 128. Schedules follow the new total" in capsys.readouterr().out
    assert fractions[-4:] == [0.5, 0.375, 0.25, 0.125]
    assert logged_steps() == list(range(32, 257, 32))


def test_only_the_last_checkpoints_are_kept_and_each_opens_as_a_model():
    model = learn(checkpoint_interval=50, keep_checkpoints=2)
    assert saved_steps() == [224, 256]
    assert np.array_equal(flat_weights(baselines.load("run/checkpoints/step-000000000256")), flat_weights(model))
    learn("none", checkpoint_interval=0)
    assert saved_steps("none") == []


def test_by_default_the_clock_decides_and_slow_writes_come_less_often(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(checkpointing, "time", type("Clock", (), {"monotonic": staticmethod(lambda: now[0])}))

    def a_minute_and_a_half_passes(status):
        now[0] += 90

    learn("quick", steps=224, keep_checkpoints=9, callbacks=[a_minute_and_a_half_passes])
    monkeypatch.setattr(checkpointing, "prune", lambda *_: now.__setitem__(0, now[0] + 3))
    learn("slow", steps=224, keep_checkpoints=9, callbacks=[a_minute_and_a_half_passes])

    assert saved_steps("quick") == [64, 128, 192, 224]
    assert saved_steps("slow") == [64, 192, 224]  # three seconds of writing earn 300 without


@pytest.mark.parametrize("name", ["run", "model", "rank-0"])
def test_a_damaged_newest_checkpoint_falls_back_with_a_warning(name, capsys):
    first = learn(steps=128, checkpoint_interval=64)
    file = Path(f"run/checkpoints/step-000000000128/{name}.safetensors")
    file.write_bytes(file.read_bytes()[:-9])

    assert np.array_equal(flat_weights(learn(steps=128)), flat_weights(first))
    said = capsys.readouterr().out
    assert f"Warning: {file.absolute()} is cut short" in said and "Resuming at step 64" in said
    assert logged_steps() == [32, 64, 96, 128]
    assert Path("run/.previous/1", *file.parts[1:]).exists()


def test_a_checkpoint_that_cannot_be_used_is_refused_and_nothing_moves():
    learn(steps=32)
    file = Path("run/checkpoints/step-000000000032/run.safetensors")
    whole = file.read_bytes()
    for content, message in (
        (whole.replace(b'"format_version":"2"', b'"format_version":"3"'), "checkpoint format version 3"),
        ((2**60).to_bytes(8, "little") + whole[8:], "No checkpoint in .* is whole: .*run.safetensors"),
        (Path("run/model.safetensors").read_bytes(), "not a baselines checkpoint: it holds baselines.model"),
    ):
        file.write_bytes(content)
        with pytest.raises(UsageError, match=message):
            learn()
    assert not Path("run/.previous").exists()


def test_other_settings_are_listed_and_refused():
    learn(steps=32)
    before = Path("run/metadata.json").read_text()
    changed = {"gamma": 0.9, "lr": lambda f: 0.01 * f**2, "num_hidden": 9, "seed": 1}
    with pytest.raises(UsageError, match="can't be resumed with other settings") as refusal:
        learn(env=VecNormalize(make_vec_env("CartPole-v0", None, 2, 0)), keywords=changed)
    for difference in (
        "gamma was 0.99 and is now 0.9",
        "lr was a schedule through 0.01, 0.006, 0.003, 0.0001 and is now a schedule through 0.01, 0.0036",
        "num_hidden was 8 and is now 9",
        "seed was 0 and is now 1",
        "num_envs was 1 and is now 2",
        "env_id was CartPole-v1 and is now CartPole-v0",
        "normalize was False and is now True",
    ):
        assert difference in str(refusal.value)
    assert Path("run/metadata.json").read_text() == before


def test_resuming_needs_a_folder():
    with pytest.raises(UsageError, match="no folder to resume from"):
        learn(None, make_vec_env("CartPole-v1", None, 1, 0))


class Unrepeatable(Counter):
    def observe(self):
        return np.float32([os.urandom(2)[0] + os.urandom(2)[1] / 256])


@pytest.mark.parametrize("cause", ["own randomness", "too long"])
def test_an_env_that_cannot_be_replayed_starts_new_episodes_and_says_so(cause, capsys, monkeypatch):
    if cause == "too long":
        monkeypatch.setattr(episode_record, "MAX_ACTIONS", 20)
        monkeypatch.setattr(dummy_vec_env, "MAX_ACTIONS", 20)
    make = Unrepeatable if cause == "own randomness" else Counter
    learn(env=make(length=40), callbacks=[stop_at(64)])
    learn(env=make(length=40), steps=128)
    assert "the resume is inexact. An env could not be brought back" in capsys.readouterr().out
    assert episodes_in("run") == {"0.0.monitor.csv": [(40, 40), (40, 40)]}


def test_a_users_wrapper_and_the_global_generators_resume_too():
    class Drifting(VecEnvWrapper):
        drift = 0.0

        def step_wait(self):
            obs, rewards, dones, infos = self.venv.step_wait()
            self.drift += np.random.normal()
            return obs, rewards + self.drift, dones, infos

        def get_state(self):
            return {"drift": self.drift}

        def set_state(self, state):
            self.drift = state["drift"]

    def train(folder, **options):
        return flat_weights(learn(folder, Drifting(DummyVecEnv([Counter])), **options))

    train("run", callbacks=[stop_at(64)])
    assert np.array_equal(train("run"), train("unbroken"))


class Tally:
    value = 0

    def get_state(self):
        return {"value": np.array(self.value)}

    def set_state(self, state):
        self.value = int(state["value"])


@kit.algorithm("tally", toy.Agent)
def tally(*, env, total_timesteps, replay):
    run = kit.current_run()
    run.build()
    run.track("replay", replay)
    for _ in run.updates(1):
        replay.value += 1


def test_replay_is_kept_with_the_newest_checkpoint_alone(capsys):
    def count_updates(steps):
        replay = Tally()
        tally(env=Counter(), total_timesteps=steps, replay=replay, log_path="run", resume=True, checkpoint_interval=1)
        return replay.value

    assert (count_updates(3), count_updates(5)) == (3, 5)
    assert [path.parent.name[-1] for path in Path("run").rglob("replay-0.safetensors")] == ["5"]
    Path("run/checkpoints/step-000000000005/rank-0.safetensors").unlink()
    assert count_updates(6) == 2
    assert "Only the newest checkpoint holds the replay" in capsys.readouterr().out


def test_a_full_disk_leaves_the_earlier_checkpoint_usable(capsys):
    wide = {"num_hidden": 128}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(status):
        if status.steps == 96:
            resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))  # room for the logs, but not for a model

    try:
        with pytest.raises(OSError) as failure:
            learn(keywords=wide, checkpoint_interval=64, callbacks=[fill_the_disk])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert failure.value.errno == errno.EFBIG
    assert "Warning: a checkpoint could not be written" in capsys.readouterr().out
    assert saved_steps() == [64] and not list(Path("run").rglob("*.partial")) and not list(Path("run").rglob(".tmp*"))
    assert np.array_equal(flat_weights(learn(keywords=wide)), flat_weights(learn("unbroken", keywords=wide)))


@pytest.mark.parametrize("resume", [True, False])
def test_a_second_live_run_in_the_folder_is_refused(resume):
    def start_another(status):
        with pytest.raises(UsageError, match=f"Another run .process {os.getpid()} on .* is live in"):
            learn(resume=resume)

    learn(steps=64, callbacks=[start_another])
    assert logged_steps() == [32, 64] and not Path("run/.previous").exists()


def test_runs_in_threads_keep_their_own_logs():
    both_training = threading.Barrier(2, timeout=120)
    threads = [
        threading.Thread(
            target=learn,
            args=(name, Counter(length)),
            kwargs={"steps": 96, "callbacks": [lambda status: both_training.wait() < 0]},
        )
        for name, length in (("a", 3), ("b", 5))
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [[row["eplenmean"] for row in read_rows(f"{name}/progress.csv")] for name in "ab"] == [
        ["3.0"] * 3,
        ["5.0"] * 3,
    ]
    assert json.loads(Path("a/metadata.json").read_text())["options"]["log_path"] == "a"


@pytest.mark.parametrize("suffix", ["", "-a"])
def test_a_script_that_logs_around_learn_keeps_its_history_and_starts_afresh_cleanly(suffix):
    def script(steps, **options):
        logger.configure("run", log_suffix=suffix)
        logger.logkv("before", 1)
        logger.dumpkvs()
        learn(None, steps=steps, **options)
        logger.logkv("after", 1)
        logger.dumpkvs()
        logger.reset()
        return [row["misc/total_timesteps"] for row in read_rows(f"run/progress{suffix}.csv")]

    assert script(64) == ["", "32", "64", ""]
    Path("run/progress_backup.csv").write_text("a\n1\n2")
    assert script(64) == ["", "32", "64", ""]
    assert script(96) == ["", "32", "64", "96", ""]
    assert script(32, resume=False) == ["32", ""]
    assert Path("run/progress_backup.csv").read_text() == "a\n1\n2"


def test_lost_rows_are_reported_and_a_later_best_model_is_kept(capsys):
    with pytest.raises(Crash):
        learn(checkpoint_interval=96, eval_env="CartPole-v1", callbacks=[crash_at(128)])
    os.utime("run/best.safetensors", (2**33, 2**33))
    best = Path("run/best.safetensors").read_bytes()
    os.remove("run/0.0.monitor.csv")
    learn(steps=128)
    assert "0.0.monitor.csv has lost rows" in capsys.readouterr().out
    assert Path("run/.previous/after-step-96/best.safetensors").read_bytes() == best


def test_a_wrapper_that_hands_out_no_state_is_restored_by_its_attributes(capsys):
    class Summing(VecEnvWrapper):
        def reset(self):
            self.total = self.venv.reset()
            return self.total

        def step_wait(self):
            obs, *rest = self.venv.step_wait()
            self.total = self.total + obs
            return self.total, *rest

    for steps in (32, 64):
        learn(env=Summing(DummyVecEnv([Counter])), steps=steps)
    assert "inexact" not in capsys.readouterr().out
    assert logged_steps() == [32, 64]


def test_the_global_generators_of_workers_resume():
    def make():
        np.random.seed(0)
        return gymnasium.wrappers.TransformReward(Counter(length=4), lambda reward: np.random.normal())

    def train(folder, **options):
        with SubprocVecEnv([make] * 2, context="fork") as env:
            return flat_weights(learn(folder, env, **options))

    unbroken = train("unbroken", **copied_after(128, "run"))
    assert np.array_equal(train("run"), unbroken) and has_resumed_exactly("run")


def test_training_on_from_the_folders_own_model_can_be_resumed_at_once():
    learn(steps=32)
    with pytest.raises(Crash):
        learn(keywords={"load_path": "run"}, resume=False, callbacks=[crash_at(32)])
    resumed = learn(keywords={"load_path": "run"})
    assert np.array_equal(
        flat_weights(resumed), flat_weights(learn("other", keywords={"load_path": "run/.previous/1"}))
    )
