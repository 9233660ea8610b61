import contextlib
import json
import os
import pty
import re
import shlex
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import run
from tests.support import ROOT, environment, episodes_in, flat_weights, python_command, read_rows, run_python

SMALL = ["--nsteps=32", "--num_env=2", "--nminibatches=2", "--noptepochs=1", "--num_hidden=8", "--log_interval=1"]


@contextlib.contextmanager
def start(*flags, ranks=1):
    """A run in a process group of its own, once it has logged a row."""
    command = python_command("-m", "baselines.run", *flags, ranks=ranks)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment(), text=True, start_new_session=True, **pipes) as process:
        try:
            assert any("misc/nupdates" in line for line in process.stdout)
            yield process
            process.wait(60)
        finally:
            process.kill()


@pytest.mark.parametrize(("number", "ranks"), [(signal.SIGINT, 1), (signal.SIGTERM, 2), (signal.SIGUSR1, 2)])
def test_a_signal_stops_the_command_with_a_checkpoint_and_the_way_to_resume(number, ranks, capsys):
    with start("--env=CartPole-v1", "--num_timesteps=1e9", "--log_path=my run", *SMALL, ranks=ranks) as process:
        with pytest.raises(SystemExit):
            run.main(["--resume", "--log_path=my run"])
        os.killpg(process.pid, number)
        said = process.stdout.read()
    assert "Another run (process" in capsys.readouterr().err
    assert process.returncode == 128 + number and "Traceback" not in said

    stopped, command = re.search(r"Stopped at step ([\d,]+), with a checkpoint. To go on:\n  (.*)", said).groups()
    words, total = shlex.split(command), int(stopped.replace(",", "")) + 128
    assert words[: words.index("python")] == (["mpiexec", "-n", "2"] if ranks == 2 else [])
    resumed = run_python(*words[words.index("python") + 1 :], f"--num_timesteps={total}", ranks=ranks)
    assert "inexact" not in resumed.stdout
    steps = [int(row["misc/total_timesteps"]) for row in read_rows("my run/progress.csv")]
    assert steps == list(range(64 * ranks, total + 1, 64 * ranks))
    monitors = {f"{rank}.{env}.monitor.csv" for rank in range(ranks) for env in range(2)}
    assert {path.name for path in Path("my run").glob("*.[ct][sx][vt]")} == {"log.txt", "progress.csv", *monitors}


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
    with start("--env=stuck:Stuck-v0", "--log_path=run", *SMALL) as process:
        assert "stuck\n" in process.stdout
        process.send_signal(number)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(number)
        said = process.stdout.read()
    assert process.returncode == 128 + number and "The model of step 64 is saved in" in said
    assert baselines.load("run").predict([0.0])[0] in (0, 1)


def stopped_steps():
    """Of a run that a signal has stopped, whose checkpoint and log must both be complete."""
    assert json.loads(Path("run/metadata.json").read_text())["ended"] == "interrupted"
    steps = int(read_rows("run/progress.csv")[-1]["misc/total_timesteps"])
    assert Path(f"run/checkpoints/step-{steps:012d}/run.safetensors").exists()
    return steps


ENDLESS = ["-m", "baselines.run", "--env=CartPole-v1", "--num_timesteps=1e9", "--log_path=run", *SMALL]


def test_a_closed_pipe_stops_the_command_with_a_checkpoint():
    line = f"{shlex.join(python_command(*ENDLESS))} | head -5; exit ${{PIPESTATUS[0]}}"
    result = subprocess.run(["bash", "-c", line], env=environment(), capture_output=True, text=True)
    assert result.returncode == 141 and "Traceback" not in result.stderr and "Exception" not in result.stderr
    assert f"Stopped at step {stopped_steps():,}, with a checkpoint" in result.stderr


def test_a_closed_terminal_stops_the_command_with_a_checkpoint():
    window, terminal = pty.openpty()
    # Its own session, in which opening the terminal makes that the controlling one.
    line = f"exec {shlex.join(python_command(*ENDLESS))} <>{os.ttyname(terminal)} >&0 2>&0"
    with subprocess.Popen(["bash", "-c", line], env=environment(TERM="xterm"), start_new_session=True) as process:
        try:
            shown = b""
            while not re.search(rb"return \d", shown):
                shown += os.read(window, 4096)
            os.close(terminal)
            os.close(window)
            assert process.wait(120) == 129 and stopped_steps() > 0
        finally:
            process.kill()


def test_a_run_that_is_killed_at_random_moments_ends_as_the_unbroken_one():
    result = run_python(ROOT / "benchmarks" / "kill_and_resume.py", "--kills=3")
    assert "weights: identical\nepisodes: identical\nprogress: identical" in result.stdout


def test_one_command_starts_resumes_and_extends_a_run_that_began_from_a_model(capsys):
    run.main(["--env=Pendulum-v1", "--num_timesteps=64", "--save_path=start", "--log_path=first", *SMALL])
    command = ["--load_path=start", "--num_timesteps=128", "--lr=0.01", "--noise_hold=0.5", "--resume", *SMALL[:4]]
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
