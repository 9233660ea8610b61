"""Logs where descriptors or the disk run out, and TensorBoard's after a resume."""

import contextlib
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from baselines import bench, logger, run
from baselines._storage import log_file
from baselines._storage.run_folder import set_aside_earlier_run
from tests import toy
from tests.support import environment, episodes_in

TINY_FLAGS = [f"--alg={toy.ALG}", "--env=CartPole-v1", "--seed=0", "--nsteps=16", "--num_layers=0", "--log_path=run"]


@contextlib.contextmanager
def limited(kind, most):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def test_more_envs_than_descriptors_train_and_resume():
    Path("run").mkdir()
    Path("run/0.299.monitor.csv").write_text("an earlier run's")
    with limited(resource.RLIMIT_NOFILE, 256):
        run.main([*TINY_FLAGS, "--num_env=300", "--num_timesteps=4800"])
        before = episodes_in("run")
        run.main([f"--alg={toy.ALG}", "--log_path=run", "--resume", "--num_timesteps=9600"])
        episodes = bench.load_results("run")
    after = episodes_in("run")
    assert set(after) == {f"0.{index}.monitor.csv" for index in range(300)}
    assert all(after[name][: len(rows)] == rows for name, rows in before.items())
    assert len(episodes) == sum(map(len, after.values())) > sum(map(len, before.values())) > 0
    assert [path.name for path in Path("run/.previous").rglob("*.csv")] == ["0.299.monitor.csv"]
    assert not list(Path("run").glob(".writing*"))


def test_the_files_of_another_process_stay_until_it_closes_them_or_is_killed():
    script = """
from baselines import bench
writers = [bench.ResultsWriter(str(index)) for index in range(100)]
writers[0].close(), writers[99].close()
input("ready\\n")
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=environment(), **pipes) as process:
        process.stdout.readline()
        moved = sorted(path.name for path in set_aside_earlier_run(Path()).iterdir())
        process.kill()
    assert moved == ["0.monitor.csv", "99.monitor.csv"]
    assert len(list(set_aside_earlier_run(Path()).iterdir())) == 100
    assert [path.name for path in Path().iterdir()] == [".previous"]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("kind", ["csv", "json", "tensorboard", "monitor", "closed monitor"])
def test_a_write_that_fails_half_way_leaves_no_trace(kind, monkeypatch):
    if kind == "closed monitor":
        monkeypatch.setattr(log_file, "MOST_KEPT_OPEN", 0)
    is_monitor = kind.endswith("monitor")
    output = bench.ResultsWriter("run/") if is_monitor else logger.make_output_format(kind, "run")

    def write(value):
        (output.write_row if is_monitor else output.writekvs)({"r": value, "l": 1, "t": value})

    def fail(then=lambda: None):
        whole = path.read_bytes()
        with limited(resource.RLIMIT_FSIZE, len(whole) + 3):
            with pytest.raises(OSError, match="too large"):
                write(2)
            then()
        assert path.read_bytes() == whole

    write(1)
    (path,) = (path for path in Path("run").rglob("[!.]*") if path.is_file())
    fail()
    write(3)
    fail(then=output.close)
    readers = {"csv": logger.read_csv, "json": logger.read_json, "tensorboard": logger.read_tb}
    assert (bench.load_results("run") if is_monitor else readers[kind](path))["r"].tolist() == [1, 3]


def test_tensorboard_shows_one_run_and_each_step_once(monkeypatch):
    from tensorboard.backend.event_processing import event_multiplexer, plugin_event_multiplexer

    monkeypatch.setenv("OPENAI_LOG_FORMAT", "tensorboard")
    flags = [*TINY_FLAGS, "--num_env=1", "--log_interval=1", "--checkpoint_interval=32"]
    run.main([*flags, "--num_timesteps=16"])
    run.main([*flags, "--num_timesteps=64"])
    running = plugin_event_multiplexer.EventMultiplexer(tensor_size_guidance={"scalars": 0})
    running.AddRunsFromDirectory("run").Reload()
    Path("run/checkpoints/step-000000000064/run.safetensors").unlink()
    run.main([*flags, "--num_timesteps=80", "--resume"])

    tag, steps = "misc/total_timesteps", [16, 32, 48, 64, 80]
    old = event_multiplexer.EventMultiplexer(purge_orphaned_data=False).AddRunsFromDirectory("run").Reload()
    assert list(old.Runs()) == ["tb"]
    assert [(event.step, event.value) for event in old.Scalars("tb", tag)] == [(step, step) for step in steps]
    new = plugin_event_multiplexer.EventMultiplexer(tensor_size_guidance={"scalars": 0}).AddRunsFromDirectory("run")
    for viewer in (new, running):
        assert [event.step for event in viewer.Reload().Tensors("tb", tag)] == steps
    assert logger.read_tb("run/.previous/after-step-32")[tag].tolist() == [48, 64]
    assert logger.read_tb("run/.previous/1")[tag].tolist() == [16]
