import json
import os
import pty
import random
import re
import select
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import run
from baselines._storage.checkpoints import checkpoints_in
from tests import toy
from tests.forks import Command
from tests.rank_pair import run_on_two_ranks
from tests.support import environment, episodes_in, flat_weights, python_command, read_rows

SMALL = [f"--alg={toy.ALG}", "--num_env=2", "--num_layers=0", "--log_interval=1"]
ENDLESS = ["--env=CartPole-v1", "--num_timesteps=1e9", *SMALL]


def way_on(said, capsys, ranks):
    """The arguments of the command that the run has offered, for two more updates of each rank."""
    assert "Another run (process" in capsys.readouterr().err and "Traceback" not in said
    stopped, command = re.search(r"Stopped at step ([\d,]+), with a checkpoint. To go on:\n  (.*)", said).groups()
    launcher, _, flags = command.partition("python -m baselines.run")
    assert launcher == ("mpiexec -n 2 " if ranks == 2 else "")
    total = int(stopped.replace(",", "")) + 128
    return [*shlex.split(flags), f"--num_timesteps={total}"], total


def check_has_gone_on(total, ranks):
    assert "Resuming at step" in (said := Path("my run/log.txt").read_text()) and "inexact" not in said
    steps = [int(row["misc/total_timesteps"]) for row in read_rows("my run/progress.csv")]
    assert steps == list(range(64 * ranks, total + 1, 64 * ranks))
    monitors = {f"{rank}.{env}.monitor.csv" for rank in range(ranks) for env in range(2)}
    assert {path.name for path in Path("my run").glob("*.[ct][sx][vt]")} == {"log.txt", "progress.csv", *monitors}


def test_a_run_that_was_begun_in_python_goes_on_with_its_algorithm():
    toy.learn(env="CartPole-v1", total_timesteps=32, seed=0, log_path="run")
    run.main(["--resume", "--env=CartPole-v1", "--log_path=run", "--num_timesteps=64"])
    assert json.loads(Path("run/metadata.json").read_text())["algorithm"] == "toy"
    assert "Resuming at step" in Path("run/log.txt").read_text()


def test_ctrl_c_stops_the_command_with_a_checkpoint_and_the_way_to_resume(capsys):
    with Command("train", *ENDLESS, "--log_path=my run") as command:
        command.wait_for("misc/nupdates")
        with pytest.raises(SystemExit):
            run.main(["--resume", "--log_path=my run"])
        os.killpg(command.pid, signal.SIGINT)
        flags, total = way_on("".join(command.finish(130)), capsys, ranks=1)
    run.main(flags)
    check_has_gone_on(total, ranks=1)


def test_a_signal_to_the_launcher_does_the_same(capsys):
    command = python_command("-m", "baselines.run", *ENDLESS, "--log_path=my run", ranks=2)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment(), text=True, start_new_session=True, **pipes) as process:
        try:
            assert any("misc/nupdates" in line for line in process.stdout)
            with pytest.raises(SystemExit):
                run.main(["--resume", "--log_path=my run"])
            os.killpg(process.pid, signal.SIGTERM)
            flags, total = way_on(process.stdout.read(), capsys, ranks=2)
            assert process.wait(60) == 128 + signal.SIGTERM
        finally:
            process.kill()
    run_on_two_ranks("tests.mpi.command", FLAGS=shlex.join(flags))
    check_has_gone_on(total, ranks=2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_signal_ends_the_command_inside_an_update_and_saves_the_model(number):
    # The second update never returns to Python, as if it were one very long compiled call.
    Path("stuck.py").write_text(
        "import ctypes, gymnasium\nfrom tests.envs import Counter\n"
        "class Stuck(Counter):\n"
        "    def step(self, action):\n"
        "        if len(self.actions) == 40:\n"
        "            print('stuck', flush=True)\n"
        "            lock = ctypes.create_string_buffer(64)\n"
        "            for _ in range(2): ctypes.CDLL(None).pthread_mutex_lock(lock)\n"
        "        return super().step(action)\n"
        "gymnasium.register('Stuck-v0', Stuck)"
    )
    with Command("train", "--env=stuck:Stuck-v0", "--log_path=run", *SMALL) as command:
        command.wait_for("stuck\n")
        os.kill(command.pid, number)
        time.sleep(0.5)
        assert not command.has_ended()
        os.kill(command.pid, number)
        assert "The model of step 64 is saved in" in "".join(command.finish(128 + number))
    assert baselines.load("run").predict([0.0])[0] in (0, 1)


def stopped_steps():
    """Of a run that a signal has stopped, whose checkpoint and log must both be complete."""
    assert json.loads(Path("run/metadata.json").read_text())["ended"] == "interrupted"
    steps = int(read_rows("run/progress.csv")[-1]["misc/total_timesteps"])
    assert Path(f"run/checkpoints/step-{steps:012d}/run.safetensors").exists()
    return steps


def test_a_closed_pipe_stops_the_command_with_a_checkpoint():
    command = python_command("-m", "baselines.run", *ENDLESS, "--log_path=run")
    line = f"{shlex.join(command)} | head -5; exit ${{PIPESTATUS[0]}}"
    result = subprocess.run(["bash", "-c", line], env=environment(), capture_output=True, text=True)
    assert result.returncode == 141 and "Traceback" not in result.stderr and "Exception" not in result.stderr
    assert f"Stopped at step {stopped_steps():,}, with a checkpoint" in result.stderr


def test_a_closed_terminal_stops_the_command_with_a_checkpoint():
    window, terminal = pty.openpty()
    with Command("train", *ENDLESS, "--log_path=run", terminal=os.ttyname(terminal), TERM="xterm") as command:
        shown = b""
        while not re.search(rb"return \d", shown):
            assert select.select([window], [], [], 120)[0], shown
            shown += os.read(window, 4096)
        os.close(terminal)
        os.close(window)
        assert command.wait() == 129 and stopped_steps() > 0


def is_writing_a_checkpoint():
    return any(not (folder / "run.safetensors").exists() for folder in Path("run/checkpoints").glob("step-*"))


def results(folder):
    times = dict.fromkeys(["fps", "misc/time_elapsed", "run/seconds"])
    rows = [row | times for row in read_rows(f"{folder}/progress.csv")]
    return Path(folder, "model.safetensors").read_bytes(), episodes_in(folder), rows


def test_a_run_that_is_killed_at_random_moments_ends_as_the_unbroken_one():
    """The kills come in the middle of a write, during training, and just after a resume."""
    rng = random.Random(0)
    flags = [*ENDLESS, "--checkpoint_interval=128", "--seed=0", "--resume"]
    for kill in range(3):
        with Command("train", *flags, "--log_path=run") as command:
            command.wait_for("misc/nupdates" if kill < 2 else ", seed 0: ")
            while kill == 0 and not is_writing_a_checkpoint():
                assert not command.has_ended()
            time.sleep(rng.uniform(0, (0.002, 0.05, 0.05)[kill]))
            os.kill(command.pid, signal.SIGKILL)
            assert command.wait() == -signal.SIGKILL
    total = max((checkpoint.steps for checkpoint in checkpoints_in(Path("run"))), default=0) + 256
    for folder in ("run", "unbroken"):
        run.main([*flags, f"--num_timesteps={total}", f"--log_path={folder}"])
    assert results("run") == results("unbroken")


def test_one_command_starts_resumes_and_extends_a_run_that_began_from_a_model(capsys):
    run.main(["--env=Pendulum-v1", "--num_timesteps=64", "--save_path=start", "--log_path=first", *SMALL])
    command = ["--load_path=start", "--num_timesteps=128", "--lr=0.01", "--resume", *SMALL]
    run.main([*command, "--log_path=run"])
    seed = json.loads(Path("run/metadata.json").read_text())["seed"]
    unbroken = run.main([*command, "--log_path=unbroken", f"--seed={seed}", "--num_timesteps=448"])
    os.remove("start")

    run.main([*command, "--log_path=run"])
    assert "complete at step 128" in capsys.readouterr().out
    extended = run.main(["--resume", "--log_path=run", "--num_timesteps=448"])
    assert np.array_equal(flat_weights(extended), flat_weights(unbroken))
    assert episodes_in("run") == episodes_in("unbroken")
    opened = run.main(["--resume", "--log_path=run", "--num_timesteps=0"])
    assert np.array_equal(flat_weights(opened), flat_weights(baselines.load("run")))


def test_bad_resumes_exit_2(capsys):
    def refusal(*flags):
        with pytest.raises(SystemExit) as stop:
            run.main(["--resume", *flags])
        assert stop.value.code == 2
        return capsys.readouterr().err

    env = "--env=tests.envs:Counter-v0"
    run.main([env, "--num_timesteps=64", "--log_path=run", *SMALL])
    assert "Give --log_path" in refusal(env)
    assert "typo holds no command" in refusal("--log_path=typo")
    assert f"Repeat {env} to resume" in refusal("--log_path=run")
    assert "lam was 0.95 and is now 0.5" in refusal("--log_path=run", env, "--lam=0.5")


def test_a_non_finite_reward_exits_1_with_one_message(capsys):
    spoiled = '--env_kwargs={"quantity": "reward", "value": NaN, "at_step": 7}'
    with pytest.raises(SystemExit) as stop:
        run.main(["--env=tests.envs:Spoiled-v0", spoiled, *SMALL])
    assert stop.value.code == 1
    assert capsys.readouterr().err.startswith("error: The reward of env 0 is nan at its step 7.")
