"""The command with actors, which is stopped and killed in several ways."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import psutil

from tests.support import environment, episodes_in, python_command, run_python

ENV = "--env=tests.actors.envs:MoodyPole-v0"
FLAGS = [ENV, "--alg=impala", "--actors=2", "--central_inference", "--num_env=2", "--num_timesteps=8000", "--seed=0"]
FLAGS += ["--num_hidden=8", "--checkpoint_interval=400"]
RESUME = "-m", "baselines.run", ENV, "--resume", "--log_path=broken"


def kill_learner_after_a_checkpoint():
    known = set(Path("broken/checkpoints").glob("*/run.safetensors"))
    job = subprocess.Popen(python_command(*RESUME, ranks=3), env=environment(DAWDLE="1"))
    while job.poll() is None and set(Path("broken/checkpoints").glob("*/run.safetensors")) <= known:
        time.sleep(0.01)
    (learner,) = (x for x in psutil.Process(job.pid).children(recursive=True) if x.environ().get("PMI_RANK") == "0")
    os.kill(learner.pid, signal.SIGKILL)
    assert job.wait(60) != 0


def test_a_run_outlives_the_death_of_any_rank_to_the_bit():
    whole = run_python("-m", "baselines.run", *FLAGS, "--log_path=whole", ranks=3)
    assert "2 actors with 2 envs each, and 1 learner with central inference." in whole.stdout
    for rank in (1, 2):
        assert not {"tensorflow", "keras"} & set(Path(f"modules-{rank}").read_text().split())

    killed = run_python("-m", "baselines.run", *FLAGS, "--log_path=broken", ranks=3, status=None, FAULT="2,700,SIGKILL")
    assert killed.returncode and re.findall(r"error: (.*) died", killed.stderr) == ["Actor 1 (rank 2)"]
    kill_learner_after_a_checkpoint()
    stopped = run_python(*RESUME, ranks=3, status=None, FAULT="1,700,SIGTERM")
    assert "with a checkpoint. To go on:\n  mpiexec -n 3 " in stopped.stdout
    assert json.loads(Path("broken/metadata.json").read_text())["ended"] == "interrupted"
    resumed = run_python(*RESUME, ranks=3)

    assert "inexact" not in stopped.stdout + resumed.stdout
    assert Path("broken/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    assert episodes_in("broken") == episodes_in("whole")
