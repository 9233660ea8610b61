import functools
import json
from pathlib import Path

import numpy as np
import pytest

from baselines._mpi import launcher
from baselines._tensor import xla_callback
from baselines.common.mpi_adam_optimizer import MpiAdamOptimizer
from baselines.kit import tf
from tests import toy
from tests.mpi.updates import updated
from tests.support import episodes_in, quickly, read_rows, run_python

pytestmark = pytest.mark.xla


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    run_python(*quickly("tests.mpi.ranks"), ranks=2, cwd=folder, XLA_FLAGS="")  # XLA as users have it
    return folder


@pytest.fixture(scope="module")
def ranks(folder):
    results = [json.loads((folder / f"{rank}.json").read_text()) for rank in (0, 1)]
    return {name: [of_rank[name] for of_rank in results] for name in results[0]}


@functools.cache
def updated_alone(start, stop):
    return updated(slice(start, stop))


@pytest.mark.parametrize(("case", "rows"), [("xla", (0, 32)), ("graph", (0, 32)), ("weighted", (16, 32))])
def test_two_ranks_with_half_a_batch_each_update_like_one_with_the_whole(ranks, case, rows, monkeypatch):
    monkeypatch.setenv("BASELINES_XLA", "0")
    alone = updated_alone(*rows)
    assert ranks[case][0] == ranks[case][1]
    np.testing.assert_allclose(ranks[case][0]["weights"], alone["weights"], atol=1e-6, rtol=0)
    np.testing.assert_allclose(ranks[case][0]["losses"], alone["losses"], atol=1e-6, rtol=0)


def test_ranks_see_different_data_end_equal_and_repeat(ranks, folder):
    (first, second), (on_other_rank, _) = ranks["seeded"]
    assert first == second == on_other_rank
    assert first["uses_xla"]
    episodes = episodes_in(folder / "first")
    assert episodes == episodes_in(folder / "second")
    assert len({tuple(of_env) for of_env in episodes.values()}) == 4
    assert ranks["uneven"][0]["actions"] != ranks["uneven"][1]["actions"]
    assert ranks["utilities"][0]["random"] != ranks["utilities"][1]["random"]


def test_ranks_pool_how_rare_a_number_is(ranks):
    np.testing.assert_allclose(ranks["sparse"], [[[2], [0.25]]] * 2)


def test_logged_returns_and_steps_cover_all_ranks(folder):
    returns = [total for of_env in episodes_in(folder / "first").values() for total, _ in of_env]
    row = read_rows(folder / "first" / "progress.csv")[-1]
    assert (len(returns), row["misc/total_timesteps"]) == (24, "512")
    assert float(row["eprewmean"]) == pytest.approx(np.mean(returns))


def test_a_rank_without_episodes_does_not_disturb_the_means(folder):
    assert {row["eprewmean"] for row in read_rows(folder / "uneven" / "progress.csv")} == {"7.0"}
    assert episodes_in(folder / "uneven") == {"0.0.monitor.csv": [(7, 7)] * 9, "1.0.monitor.csv": []}


def test_the_shared_normaliser_has_the_moments_of_all_observations(ranks):
    seen = np.concatenate([np.arange(65) % 7, 50 + np.arange(65)])
    for rank in ranks["uneven"]:
        statistics = rank["statistics"]
        found = [statistics["mean"][0], statistics["var"][0], statistics["count"]]
        np.testing.assert_allclose(found, [seen.mean(), seen.var(), 130], rtol=1e-5)


def test_mpi_adam_averages_and_notices_unequal_weights(ranks):
    scaled = np.sqrt(0.001) * np.array([50, -4])
    for rank in ranks["adam"]:
        assert rank["noticed"]
        np.testing.assert_allclose(rank["variable"], [1, 2] - 0.1 * scaled / (np.abs(scaled) + 1), rtol=1e-6)


def test_mpi_adam_optimizer_clips_to_its_own_norm_then_weights_the_ranks(ranks):
    np.testing.assert_allclose(ranks["adam_optimizer"], [[1.5, 1.0]] * 2, rtol=1e-6)


def test_mpi_adam_optimizer_minimises_inside_a_tf_function():
    variable, optimizer = tf.Variable([0.0]), MpiAdamOptimizer(None, learning_rate=0.1)
    step = tf.function(lambda: optimizer.minimize(lambda: tf.reduce_sum((variable - 3) ** 2), [variable]))
    step()
    assert variable.numpy() == pytest.approx([0.1])
    for _ in range(300):
        step()
    assert variable.numpy() == pytest.approx([3], abs=1e-3)


def test_moments_cover_all_ranks(ranks):
    rows = np.array([[1, 10], [2, 20], [6, 30], [1, 10]])
    for rank in ranks["statistics"]:
        np.testing.assert_allclose(rank["moments"][:2], [rows[:3].mean(0), rows[:3].std(0)])
        assert rank["moments"][2] == 3
        np.testing.assert_allclose(rank["running"], [rows.mean(0), rows.std(0)])


def test_utilities(ranks):
    assert [rank["row"] for rank in ranks["utilities"]] == [{"x": 3}, {}]
    assert [rank["local"] for rank in ranks["utilities"]] == [[0, 2], [1, 2]]
    for rank in ranks["utilities"]:
        assert (rank["sums"], rank["shared"]) == ({"both": 3, "only0": 5, "only1": 5}, "from the root")


def test_an_error_in_a_callback_leaves_xla_as_an_error():
    def fail(source, result):
        raise RuntimeError("no route")

    assert xla_callback.is_available()
    with pytest.raises(tf.errors.OpError, match="no route"):
        tf.function(xla_callback.XlaCallback(fail, 1).__call__, jit_compile=True, autograph=False)(tf.ones(1))


def test_an_exception_on_one_rank_ends_the_job():
    flags = "--env=tests.envs:FailsOnRankOne-v0", f"--alg={toy.ALG}", "--num_timesteps=1e7"
    result = run_python("-m", "baselines.run", *flags, ranks=2, status=None)
    assert result.returncode != 0
    assert "Traceback" in result.stderr and "RuntimeError: the simulator broke" in result.stderr
    assert "Each of the 2 ranks takes 5,000,000 of those steps" in result.stdout


def test_the_job_ends_even_if_the_failing_rank_catches_its_error():
    Path("script.py").write_text(
        "import baselines\nfrom mpi4py import MPI\nfrom tests import toy\nfrom tests.envs import Spoiled\n"
        "env = Spoiled('reward', float('nan'), at_step=7 * MPI.COMM_WORLD.rank)\n"
        "try:\n    toy.learn(env=env, total_timesteps=10**6)\n"
        "except baselines.NonFiniteError as error:\n    open('caught', 'w').write(str(error))"
    )
    assert run_python(*quickly("script"), ranks=2, status=None).returncode != 0
    assert "The reward of env 0 on rank 1 is nan at its step 7" in Path("caught").read_text()


def test_bad_input_gives_one_message_for_all_ranks():
    result = run_python("-m", "baselines.run", "--env=CartPol-v1", ranks=2, status=2)
    assert result.stderr == "error: There is no env 'CartPol-v1'. Did you mean CartPole-v1?\n"


@pytest.mark.parametrize("ranks", [(0, 1), (1,)])
def test_in_python_bad_input_gives_one_traceback_whichever_ranks_meet_it(ranks):
    program = f"""
from baselines import UsageError
from baselines._mpi import launcher
launcher._SECONDS_FOR_RANK_0 = {60 if 0 in ranks else 0}
launcher.world().Barrier()
if launcher.world().rank in {ranks}:
    raise UsageError("bad option")
launcher.world().Barrier()
"""
    result = run_python("-c", program, ranks=2, status=None)
    assert result.returncode and result.stderr.count("Traceback") == result.stderr.count("UsageError: bad option") == 1


def test_a_launcher_with_a_missing_or_foreign_mpi4py_is_an_error():
    foreign = run_python("-m", "baselines.run", status=2, OMPI_COMM_WORLD_SIZE="2", OMPI_COMM_WORLD_RANK="0")
    assert "mpi4py sees 1" in foreign.stderr
    Path("mpi4py.py").write_text("raise ImportError('not installed')")
    missing = run_python("-m", "baselines.run", ranks=2, status=2)
    assert 'pip install ".[mpi]"' in missing.stderr and "pip install mpi4py" in missing.stderr


def test_mpich_is_not_started_under_open_mpis_launcher():
    program = "from baselines._mpi.launcher import world; world()"
    result = run_python("-c", program, status=1, OMPI_COMM_WORLD_SIZE="2", PMIX_RANK="0")
    assert "This mpiexec is Open MPI's, but mpi4py uses MPICH" in result.stderr


def test_the_terminal_that_open_mpi_gives_a_rank_is_not_taken_for_the_users(monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert launcher.writes_to_terminal()
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    assert not launcher.writes_to_terminal()


def test_running_statistics_update_without_mpi4py():
    Path("mpi4py.py").write_text("raise ImportError('not installed')")
    program = (
        "from baselines.common.mpi_running_mean_std import RunningMeanStd\n"
        "rms = RunningMeanStd(epsilon=1e-9); rms.update([4, 4]); print(f'{rms.mean:.3f} {rms.std:.3f}')"
    )
    assert run_python("-c", program).stdout == "4.000 0.100\n"


def test_mpi_fork_starts_the_script_on_ranks():
    Path("script.py").write_text(
        "import sys, pathlib\nfrom baselines.common import mpi_fork, mpi_util\n"
        "role = mpi_fork.mpi_fork(2)\n"
        "pathlib.Path(f'{role} {mpi_util.get_local_rank_size(None)} {sys.argv[1]}.seen').touch()"
    )
    run_python("script.py", "a b")
    assert {path.stem for path in Path().glob("*.seen")} == {
        "child (0, 2) a b",
        "child (1, 2) a b",
        "parent (0, 1) a b",
    }
