"""Worker processes: their failures, their end, and what they inherit."""

import contextlib
import gc
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import psutil
import pytest

from baselines import UsageError
from baselines.common.cmd_util import make_env
from baselines.common.vec_env import ShmemVecEnv, SubprocVecEnv, _pool
from tests.common.vec_env.envs import Counter, Failing

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

ROOT = Path(__file__).parents[3]
PREAMBLE = f"""
import os, signal, sys, time
sys.path.insert(0, {str(ROOT)!r})
import gymnasium
from baselines.common.vec_env import SubprocVecEnv
from tests.common.vec_env.envs import Counter
"""


def children():
    return {child.pid for child in psutil.Process().children(recursive=True)}


@pytest.fixture(autouse=True)
def no_process_is_left():
    before = children()
    yield
    assert children() <= before


@contextlib.contextmanager
def script(folder, source, launcher=()):
    """Run `source`, which has no `__main__` guard, in a process group of its own."""
    (folder / "script.py").write_text(PREAMBLE + textwrap.dedent(source))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*launcher, sys.executable, "-u", "script.py"]
    with subprocess.Popen(command, cwd=folder, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def output(process):
    """Workers share the script's pipes, so this returns only once they have ended too."""
    out, err = process.communicate(timeout=60)
    assert (process.returncode, err) == (0, "")
    return out


def explode():
    raise KeyError("out of fuel")


@pytest.mark.parametrize(
    "where, fail, message",
    [
        ("constructor", explode, r"(?s)Worker 1 \(env 2\) failed.*in explode.*KeyError: 'out of fuel'"),
        ("reset", lambda: os._exit(3), r"Worker 1 \(env 2\) died with exit code 3"),
        ("step", lambda: signal.raise_signal(signal.SIGKILL), r"Worker 1 \(env 2\) died with exit code -9 \(signal 9"),
    ],
    ids=["raises", "exits", "killed"],
)
def test_a_failure_names_the_worker_and_the_cause(where, fail, message):
    env_fns = [Counter, Counter, lambda: Failing(where, fail)]
    with pytest.raises(RuntimeError, match=message), SubprocVecEnv(env_fns, context="fork", in_series=2) as venv:
        venv.reset()
        venv.step([0, 0, 0])


def test_a_failure_is_raised_and_close_returns_while_another_worker_is_stuck(monkeypatch):
    env_fns = [lambda: Counter(seconds=1e6), lambda: Failing("step", lambda: sys.exit(4))]
    with SubprocVecEnv(env_fns, context="fork") as venv:
        venv.reset()
        with pytest.raises(RuntimeError, match=r"Worker 1 \(env 1\) died with exit code 4"):
            venv.step([0, 0])
        monkeypatch.setattr(_pool, "SECONDS_FOR_BUSY_WORKER", 0.05)


def test_a_worker_that_was_killed_while_idle_is_reported_each_time():
    with ShmemVecEnv([Counter] * 2, context="fork") as venv:
        os.kill(venv.env_method("run", os.getpid)[1], signal.SIGKILL)
        for _ in range(2):
            with pytest.raises(RuntimeError, match=r"Worker 1 .* exit code -9"):
                venv.reset()


def test_a_usage_error_keeps_its_plain_message():
    def make():
        return make_env("CartPole-v1", None, env_kwargs={"gravity_": 1})

    with pytest.raises(UsageError) as here:
        make()
    with pytest.raises(UsageError) as there:
        SubprocVecEnv([make], context="fork")
    assert str(there.value) == str(here.value)


def test_what_cannot_be_pickled_is_reported_and_the_workers_go_on():
    lock = threading.Lock()
    with pytest.raises(UsageError, match="can't be sent to a worker"):
        SubprocVecEnv([lambda: Counter(lock)])
    with SubprocVecEnv([Counter] * 2, context="fork") as venv:
        with pytest.raises(RuntimeError, match="cannot pickle"):
            venv.env_method("run", lambda: threading.Lock())
        assert venv.reset().tolist() == [[0], [0]]
    with pytest.raises(UsageError, match="closed"):
        venv.reset()


def test_bad_options_are_refused():
    with pytest.raises(UsageError, match="Did you mean spawn"):
        SubprocVecEnv([Counter], context="spwan")
    with pytest.raises(UsageError, match="in_series"):
        SubprocVecEnv([Counter], in_series=0)


def test_each_workers_vector_env_gets_its_own_arguments():
    with SubprocVecEnv([Counter] * 3, context="fork", in_series=2) as venv:
        venv._call_workers("set_attr", [("length", 7), ("length", 9)])
        assert venv._call_workers("get_attr", [("length",)] * 2) == [[7, 7], [9]]


@pytest.mark.parametrize("context, rounds", [("fork", 2), ("spawn", 1)])
def test_closing_frees_everything_and_closes_each_env_once(tmp_path, context, rounds):
    def held():
        return psutil.Process().num_fds(), Path("/proc/self/maps").read_text().count("observations")

    gc.collect()  # or what earlier tests left behind could make up for a leak
    log, before, closed = tmp_path / "closed", held(), []
    for _ in range(rounds):
        venv = ShmemVecEnv([lambda: Counter(close_log=log)] * 2, context=context)
        venv.reset()
        venv.step_async([0] * 2)
        venv.close()
        venv.close()
        closed.append(venv)
    assert all(now <= earlier for now, earlier in zip(held(), before, strict=True))
    assert len(log.read_text().split()) == 2 * rounds


def test_dropping_the_last_reference_ends_the_workers(tmp_path):
    SubprocVecEnv([lambda: Counter(close_log=tmp_path / "closed")], context="fork")
    assert len((tmp_path / "closed").read_text().split()) == 1


@pytest.mark.parametrize("context", ["spawn", "fork", "forkserver"])
def test_a_program_may_end_without_closing(tmp_path, context):
    source = f"""
        if __name__ == "__main__":
            venv = SubprocVecEnv([lambda: Counter(close_log="closed")] * 2, context={context!r})
            venv.reset()
            print(venv.step([0, 0])[0].tolist())
    """
    with script(tmp_path, source) as process:
        assert output(process) == "[[1.0], [1.0]]\n"
    assert len((tmp_path / "closed").read_text().split()) == 2


def test_workers_get_the_scripts_envs_but_not_its_imports(tmp_path):
    (tmp_path / "heavy.py").write_text(PREAMBLE + "class Unused(Counter): pass")
    (tmp_path / "light.py").write_text(PREAMBLE + "class Env(Counter): pass\ngymnasium.register('Light-v0', Env)")
    source = """
        import threading, heavy, light
        print("ran")
        class Note: pass
        class Mine(Counter):
            def note(self):
                return Note()
        gymnasium.register("Heavy-v0", heavy.Unused)
        gymnasium.register("Locked-v0", Mine, kwargs={"length": threading.Lock()})
        gymnasium.register("Mine-v0", Mine, kwargs={"length": 5})
        gymnasium.register("Named-v0", "__main__:Mine", kwargs={"length": 6})
        ids = ["Mine-v0", "Named-v0", "Light-v0"]
        with SubprocVecEnv([lambda i=i: gymnasium.make(i) for i in ids], in_series=3) as venv:
            print(venv.get_attr("length"), venv.spec.id, type(venv.env_method("note", indices=0)[0]) is Note)
            print(venv.env_method("run", lambda: {"heavy", "tensorflow"} & set(sys.modules), indices=0))
    """
    with script(tmp_path, source) as process:
        assert output(process).splitlines() == ["ran", "[5, 6, 3] Mine-v0 True", "[set()]"]


def test_signals_to_the_group_are_left_to_the_parent(tmp_path):
    source = """
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        print("handling")
        with SubprocVecEnv([lambda: Counter(seconds=0.05)] * 2) as venv:
            venv.reset()
            print([venv.step([0, 0])[1].tolist() for _ in range(3)])
        os._exit(0)  # a normal exit would drop the handlers first
    """
    with script(tmp_path, source) as process:
        assert process.stdout.readline() == "handling\n"
        for _ in range(3000):  # from the workers' start to their end
            if process.poll() is not None:
                break
            os.killpg(process.pid, signal.SIGINT)
            os.killpg(process.pid, signal.SIGTERM)
            time.sleep(0.02)
        assert output(process) == "[[1.0, 1.0], [2.0, 2.0], [3.0, 3.0]]\n"


def test_envs_can_be_used_again_after_ctrl_c(tmp_path):
    source = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with SubprocVecEnv([Counter]) as venv:
            try:
                venv.env_method("run", lambda: (time.sleep(0.3), os.killpg(0, signal.SIGINT), time.sleep(0.3)))
            except KeyboardInterrupt:
                print(venv.reset().tolist(), venv.step([0])[0].tolist())
    """
    with script(tmp_path, source) as process:
        assert output(process) == "[[0.0]] [[1.0]]\n"


def test_idle_and_stuck_workers_end_with_a_parent_that_is_killed_or_interrupted(tmp_path):
    source = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        venv = SubprocVecEnv([lambda: Counter(close_log="closed")] * 2)
        venv.env_method("run", lambda: (print("stuck", flush=True), time.sleep(1e6)), indices=1)
    """
    with contextlib.ExitStack() as stack:  # side by side, since a stuck worker gets two seconds
        processes = {}
        for number in (signal.SIGKILL, signal.SIGINT):
            (tmp_path / number.name).mkdir()
            processes[number] = stack.enter_context(script(tmp_path / number.name, source))
        for number, process in processes.items():
            assert process.stdout.readline() == "stuck\n"
            process.send_signal(number)
        for number, process in processes.items():
            _, err = process.communicate(timeout=60)  # the workers hold these pipes open while they live
            assert err.count("Traceback") == (number == signal.SIGINT)
            assert len((tmp_path / number.name / "closed").read_text().split()) == 1


def test_workers_under_mpiexec_stay_out_of_mpi(tmp_path):
    pytest.importorskip("mpi4py")
    mpiexec = shutil.which("mpiexec", path=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    if mpiexec is None:
        pytest.skip("needs mpiexec")
    source = """
        from mpi4py import MPI
        from baselines._mpi.launcher import is_launched
        def probe():
            from mpi4py import MPI
            return MPI.Is_initialized(), is_launched()
        with SubprocVecEnv([Counter]) as venv:
            found = MPI.COMM_WORLD.gather((venv.env_method("run", probe), is_launched()))
        if found:
            print(found)
    """
    with script(tmp_path, source, [mpiexec, "-n", "2"]) as process:
        assert output(process).strip() == str([([(False, False)], True)] * 2)
