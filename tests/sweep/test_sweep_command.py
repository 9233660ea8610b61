"""Whole sweeps, as real processes."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import safetensors.numpy

from baselines.__main__ import main
from baselines._storage.checkpoints import checkpoints_in
from tests import toy
from tests.forks import Command, wait_until
from tests.rank_pair import run_on_two_ranks
from tests.support import environment, episodes_in, read_rows, run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sweeps under test are forks")

POLE, SWING = "tests.sweep.envs:Pole-v0", "tests.sweep.envs:Swing-v0"
SMALL = shlex.split("--nsteps=32 --num_env=1 --num_layers=0 --num_timesteps=256 --checkpoint_interval=128 --jobs=2")
GRID = [f"--alg={toy.ALG}", f"--env={POLE},{SWING}", "--seeds=2", *SMALL]
ONE = [f"--alg={toy.ALG}", f"--env={POLE}", *SMALL]
METHOD = "toy_nsteps=32_num_env=1_num_layers=0"
NAMES = [f"{env}/{METHOD}-{seed}" for seed in range(2) for env in ("Pole-v0", "Swing-v0")]
TOY = f"Pole-v0/{METHOD}"


def sweep(*flags, status=0, **variables):
    with Command("sweep", *flags, **variables) as command:
        return command.finish(status)


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **variables: stack.enter_context(Command("sweep", *flags, **variables))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("unbroken")):
        out, err = sweep(*GRID, "--log_path=all")
        root = Path("all").absolute()
    assert out.endswith(f"4 of 4 jobs finished.\nNext:  baselines report {root} -o report.html\n")
    assert out.count("256/256 steps  return ") == 4 and "\x1b" not in out and not err
    return root


def result_of(folder):
    """Every bit of the model, its optimiser and its statistics, and all episodes."""
    arrays = safetensors.numpy.load_file(Path(folder, "model.safetensors"))
    episodes = episodes_in(folder)
    assert len(episodes["0.0.monitor.csv"]) >= 3
    return {name: array.tobytes() for name, array in arrays.items()}, episodes


def files_in(folder):
    return {file: file.stat().st_mtime_ns for file in Path(folder).rglob("*") if file.is_file()}


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_sweep_that_is_killed_half_way_ends_as_an_unbroken_one(start, unbroken):
    flags = [*GRID, "--log_path=all"]
    running = start(*flags, TROUBLE="hang")
    wait_until(lambda: len(list(Path().glob("hangs-*"))) == 2)
    assert f"Another run (process {running.pid} " in sweep(*flags, status=2)[1]
    jobs = psutil.Process(running.pid).children(recursive=True)
    assert [job.cmdline() for job in jobs] == 2 * [psutil.Process(running.pid).cmdline()]  # forks

    os.kill(running.pid, signal.SIGKILL)
    running.finish(-signal.SIGKILL)
    wait_until(lambda: all(map(has_ended, jobs)))
    finished = [files_in(f"all/{name}") for name in NAMES[:2]]

    assert "2 finished, 2 to run" in sweep(*flags)[0]
    assert [files_in(f"all/{name}") for name in NAMES[:2]] == finished
    for name in NAMES[2:]:
        assert "Resuming at step 128 " in Path("all", name, "output.txt").read_text()
    assert sorted(str(folder.relative_to("all")) for folder in Path("all").glob("*/*")) == sorted(NAMES)
    results = [result_of(f"all/{name}") for name in NAMES]
    assert results == [result_of(unbroken / name) for name in NAMES]
    assert len(set(map(repr, results))) == 4
    main(["report", str(unbroken), "-o", "report.html"])
    assert all(word in Path("report.html").read_text() for word in ("toy", "Pole-v0", "Swing-v0", "<svg"))


def test_four_jobs_on_two_ranks_give_the_same_weights_as_without_mpi(unbroken):
    flags = [flag for flag in GRID if flag != "--jobs=2"]
    said = run_on_two_ranks("baselines", arguments=["sweep", *flags, "--log_path=all"])
    assert said.count("4 to run, 2 at a time") == said.count("4 of 4 jobs finished") == 1
    assert [result_of(f"all/{name}") for name in NAMES] == [result_of(unbroken / name) for name in NAMES]


def test_ranks_pass_on_failures_signals_and_requests_to_stop():
    run_python("-c", "from tests.sweep.ranks import main; main()", ranks=3)
    ended = {"failing": 3, "pruned": -signal.SIGUSR1, "signalled": -signal.SIGUSR1}
    assert [json.loads(Path(f"{rank}.json").read_text()) for rank in range(3)] == 3 * [[3, ended, signal.SIGTERM]]


def test_an_algorithm_can_be_added_and_a_finished_sweep_is_seen_to_be_so_without_tensorflow(unbroken):
    program = (
        "import sys; from baselines.__main__ import main; import baselines._cli.sweep\n"
        "assert 'numpy' not in sys.modules, 'its threads would keep the sweep from forking'\n"
        "main(sys.argv[1:]); assert 'tensorflow' not in sys.modules"
    )
    shutil.copytree(unbroken, "all")
    both = [*ONE, f"--alg=ppo2,{toy.ALG}", "--nminibatches=1", "--log_path=all"]
    out, err = sweep(*both)
    assert "1 finished, 1 to run" in out and "--nminibatches is no option of tests.toy:toy, whose jobs run" in err
    assert result_of(f"all/{TOY}-0".replace("toy", "ppo2_nminibatches=1")) != result_of(f"all/{TOY}-0")

    ours = [*both, "--alg=ppo2"]  # checking the name of any other algorithm imports it
    sweep(*ours)
    before = files_in("all")
    assert "1 of 1 job finished" in run_python("-c", program, "sweep", *ours).stdout
    assert files_in("all") == before


def test_printed_commands_give_the_same_folders_and_bits(unbroken):
    root = Path("it's $HOME; a b").absolute()
    lines = sweep(*GRID, f"--log_path={root}", "--dry_run")[0].splitlines()
    assert [shlex.split(line)[-2:] for line in lines] == [[f"--log_path={root / name}", "--resume"] for name in NAMES]
    assert [file.stem[:7] for file in Path().iterdir()] == 2 * ["command"]  # this test's copies of its output

    subprocess.run(["sh", "-c", lines[1]], env=environment(), check=True, capture_output=True)
    assert result_of(root / NAMES[1]) == result_of(unbroken / NAMES[1])
    sweep(*GRID, f"--env={SWING}", "--seeds=1", f"--log_path={root}")
    assert "The run is complete at step 256" in (root / NAMES[1] / "output.txt").read_text()
    assert result_of(root / NAMES[1]) == result_of(unbroken / NAMES[1])


def test_a_failed_job_is_survived_reported_and_tried_again(unbroken):
    flags = [*ONE, "--seed=1,2", "--jobs=1", "--log_path=all"]
    out, err = sweep(*flags, status=1, TROUBLE="raise")
    log = Path(f"all/{TOY}-1/output.txt").absolute()
    assert err == f"error: {TOY}-1 failed: RuntimeError: the simulator broke\n  Log: {log}\n"
    assert "1 of 2 jobs finished, and 1 failed." in out and "Traceback" in log.read_text()
    assert "1 finished, 1 to run" in sweep(*flags)[0]
    assert result_of(log.parent) == result_of(unbroken / f"{TOY}-1")


def test_signals_stop_the_jobs_with_checkpoints(start):
    progress, saved = Path(f"all/{TOY}-0/progress.csv"), 0
    flags = [*ONE, "--seeds=2", "--num_timesteps=1e9", "--checkpoint_interval=0", "--log_interval=1", "--jobs=1"]
    for send, number in ((os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)):
        running = start(*flags, "--log_path=all")
        wait_until(lambda rows=saved // 32: progress.exists() and len(read_rows(progress)) > rows)
        send(running.pid, number)
        out, err = running.finish(128 + number)
        assert "stopped" in out and "The same command goes on" in out and "error" not in err
        earlier, saved = saved, checkpoints_in(progress.parent)[0].steps
        steps = [int(row["misc/total_timesteps"]) for row in read_rows(progress)]
        assert saved > earlier and steps == list(range(32, saved + 1, 32))
    assert not Path(f"all/{TOY}-1").exists()


def test_a_second_ctrl_c_ends_jobs_that_hang(start):
    running = start(*ONE, "--seed=1", "--log_path=all", TROUBLE="hang")
    wait_until(lambda: any(Path().glob("hangs-*")))
    (job,) = psutil.Process(running.pid).children()
    os.killpg(running.pid, signal.SIGINT)
    wait_until(lambda: "Stopping" in running.err.read_text())
    os.killpg(running.pid, signal.SIGINT)
    running.finish(130)
    assert has_ended(job)


def test_steps_and_values_can_be_added_but_not_taken_back(unbroken):
    shutil.copytree(unbroken, "all")
    others = files_in("all/Swing-v0")
    out, err = sweep(*ONE, "--num_timesteps=320", "--nsteps=3.2e1,64", "--log_path=all")
    assert "2 of 2 jobs" in out and "1 job will go on to a new end" in err and "other runs too (3," in err
    assert "Resuming at step 256" in Path(f"all/{TOY}-0/output.txt").read_text()
    for nsteps in (32, 64):
        folder = Path(f"all/{TOY}-0".replace("nsteps=32", f"nsteps={nsteps}"))
        assert json.loads((folder / "metadata.json").read_text())["arguments"]["nsteps"] == nsteps
        assert checkpoints_in(folder)[0].steps == 320
    assert files_in("all/Swing-v0") == others

    before = files_in("all")
    assert "is at step 320, and can't be cut back" in sweep(*ONE, "--log_path=all", status=2)[1]
    assert files_in("all") == before


def test_options_go_to_the_algorithms_and_networks_that_have_them():
    flags = ["--alg=ddpg", "--env=Pendulum-v0", '--noise_type="ou_0.2,normal_0.1"', "--log_path=all", "--dry_run"]
    out, err = sweep(*flags)
    assert shlex.split(out)[8:11] == ["--alg=ddpg", "--env=Pendulum-v1", "--noise_type=ou_0.2,normal_0.1"]
    assert err == "Pendulum-v0 is not available, so this runs on Pendulum-v1.\n"

    out, err = sweep(f"--env={POLE}", "--network=mlp,lstm", "--nlstm=4,8", "--log_path=all", "--dry_run")
    folders = [Path(shlex.split(line)[-2]).name for line in out.splitlines()]
    assert folders == ["ppo2_network=mlp-0", "ppo2_network=lstm_nlstm=4-0", "ppo2_network=lstm_nlstm=8-0"]
    assert err == "--nlstm is no option of ppo2 with mlp, whose jobs run without it.\n"


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--env=CartPole-v1,Pendulm-v1", "Did you mean Pendulum-v1?"),
        ("--gama=0.9", "There is no option --gama for ppo2. Did you mean --gamma?"),
        ("--gamma=0.9,2", "--gamma must be a number from 0 to 1, not 2"),
        ("--alg=ppo2,sac", "--alg=sac --env=CartPole-v1 --num_timesteps=1000000 can't run: sac "),
        ("--nminibatches=4,7", "nminibatches=7 doesn't divide"),
    ],
)
def test_one_bad_job_keeps_all_from_starting(flag, message):
    out, err = sweep("--env=CartPole-v1", flag, "--log_path=all", "--jobs=1", status=2)
    assert message in err and "Traceback" not in err and not out and not Path("all").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--env=A --alg=ppo2,trpo", "There is no algorithm 'trpo'"),
        ("--suite=Mujoco1", "Did you mean Mujoco1M?"),
        ("--suite=Mujoco1M --env=A", "either --env"),
        ("", "either --env"),
        ("--env=A --seeds=0", "--seeds must be a whole number of at least 1"),
        ("--env=A --seeds=2 --seed=1,2", "Leave out one"),
        ("--env=A --seeds=1,2", "write --seed=1,2"),
        ("--env=A --jobs=0", "--jobs must be"),
        ("--env=A --save_path=m", "Leave out --save_path"),
        ("--env=A --load_path=m", "Give --alg"),
        ("--env=A, B", "belongs to no flag"),
        ("--env=A --dry_run '--lr=1\n'", "line break"),
    ],
)
def test_bad_flags(flags, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["sweep", "--log_path=all", *shlex.split(flags)])
    assert message in capsys.readouterr().err and not Path("all").exists()
