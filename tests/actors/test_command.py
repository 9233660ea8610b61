"""The command with actors, which is killed and stopped."""

import json
import re
from pathlib import Path

from tests.support import episodes_in, run_python

NAMES = "--alg=tests.actors.toy:acting_toy", "--env=tests.actors.envs:MoodyPole-v0"
FLAGS = [*NAMES, "--actors=2", "--central_inference", "--num_env=2", "--num_timesteps=1280", "--seed=0"]
FLAGS += ["--nsteps=16", "--checkpoint_interval=256"]
RESUME = "-m", "baselines.run", *NAMES, "--resume", "--log_path=broken"


def test_a_run_outlives_a_killed_rank_and_a_signal_to_the_bit():
    whole = run_python("-m", "baselines.run", *FLAGS, "--log_path=whole", ranks=3)
    assert "2 actors with 2 envs each, and 1 learner with central inference." in whole.stdout
    for rank in (1, 2):
        assert not {"tensorflow", "keras"} & set(Path(f"modules-{rank}").read_text().split())

    killed = run_python("-m", "baselines.run", *FLAGS, "--log_path=broken", ranks=3, status=None, FAULT="2,300,SIGKILL")
    assert killed.returncode and re.findall(r"error: (.*) died", killed.stderr) == ["Actor 1 (rank 2)"]
    stopped = run_python(*RESUME, ranks=3, status=None, FAULT="1,150,SIGTERM")
    assert "with a checkpoint. To go on:\n  mpiexec -n 3 " in stopped.stdout
    assert json.loads(Path("broken/metadata.json").read_text())["ended"] == "interrupted"
    resumed = run_python(*RESUME, ranks=3, DAWDLE="1")

    assert "Resuming at step" in stopped.stdout and "inexact" not in stopped.stdout + resumed.stdout
    assert Path("broken/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    assert episodes_in("broken") == episodes_in("whole")
