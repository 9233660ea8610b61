"""`learn` with actors, on four real ranks."""

import pickle

import numpy as np
import pytest

import baselines
from tests.support import episodes_in, flat_weights, has_resumed_exactly, read_rows, run_python

STEPS = 384


@pytest.fixture(scope="module")
def folder(tmp_path_factory, request):
    """One job for all the selected cases, because its start takes longer than most of them."""
    folder = tmp_path_factory.mktemp("actors")
    cases = [item.callspec.params["case"] for item in request.session.items if item.module is request.module]
    run_python("-m", "tests.actors.ranks", *dict.fromkeys(cases), ranks=4, cwd=folder, BASELINES_XLA="0")
    return folder


@pytest.fixture
def found(folder, case):
    """Of each rank."""
    return [pickle.loads((folder / f"{case}.{rank}").read_bytes()) for rank in range(4)]  # noqa: S301


def for_cases(*cases):
    return pytest.mark.parametrize("case", cases)


@for_cases("exact-impala", "exact-apex", "exact-r2d2", "exact-sac")
def test_neither_delays_nor_a_resume_change_a_bit(case, found, folder):
    (whole, resumed), alg = found[0], case.removeprefix("exact-")
    np.testing.assert_equal(resumed, whole)
    assert has_resumed_exactly(folder / f"{alg}-broken")
    earlier = baselines.load(min((folder / f"{alg}-whole/checkpoints").iterdir())).get_state()
    assert any(not np.array_equal(earlier["weights"][name], weight) for name, weight in whole["weights"].items())
    for of_rank in found:
        np.testing.assert_equal(of_rank[0]["weights"], whole["weights"])
    assert episodes_in(folder / f"{alg}-whole") == episodes_in(folder / f"{alg}-broken") != {}
    envs = 4 if alg == "apex" else 3
    assert whole["env"]["normalizer"]["observations"][0]["count"] == pytest.approx(STEPS + envs)


@for_cases("exact-impala")
def test_the_log_shows_the_lag_the_waits_and_the_actors_infos(found, folder):
    last = {name: float(value) for name, value in read_rows(folder / "impala-whole/progress.csv")[-1].items()}
    assert (last["actors/policy_lag"], last["info/rank"], last["run/steps"]) == (2, 2, STEPS)
    assert 0 < last["actors/wait_share"] < 1 and 0 < last["learner/wait_share"] < 1
    assert last["loss/approxkl"] > 1e-6  # the weights that acted were older


@for_cases("trains-d4pg", "trains-mpo")
def test_the_other_algorithms_train(found):
    assert not np.array_equal(*found[0])


@for_cases("weights_and_rates")
def test_each_actor_gets_the_weights_and_its_own_rate(found, folder):
    assert float(read_rows(folder / "fresh/progress.csv")[-1]["loss/approxkl"]) < 1e-10
    assert found[1:] == pytest.approx(0.8 ** np.array([1, 5, 9]) / 2, abs=0.04)


@for_cases("exact-apex")
def test_two_learners_keep_the_ratio(found):
    assert found[0][0]["optimizer"]["steps"] == (STEPS - 64) // 8 * 2


@for_cases("central")
def test_central_inference_takes_the_same_greedy_actions(found, folder):
    assert episodes_in(folder / "central-True") == episodes_in(folder / "central-False")
    np.testing.assert_allclose(*found[0], atol=1e-4)


@for_cases("evaluator")
def test_a_slow_evaluator_skips_snapshots_and_leaves_the_run_unchanged(found, folder):
    without, weights = found[0]
    np.testing.assert_array_equal(without, weights)
    snapshots = sorted((folder / "watched/snapshots").iterdir())
    assert [int(file.stem.removeprefix("step-")) for file in snapshots] == list(range(32, STEPS + 1, 32))
    np.testing.assert_array_equal(flat_weights(baselines.load(snapshots[-1])), weights)
    rows = [row for row in read_rows(folder / "watched/progress.csv") if row["eval_steps"]]
    assert len(rows) < len(snapshots) and int(rows[-1]["eval_steps"]) == STEPS
    scores = baselines.evaluate(baselines.load(snapshots[-1]), "CartPole-v1", 2, seed=5000)
    assert float(rows[-1]["eval_eprewmean"]) == scores.returns.mean()
    assert (folder / "watched/best.safetensors").exists()


@for_cases("own_objects")
def test_envs_networks_and_callbacks_of_ones_own(found, folder):
    episodes, bonuses = found[0]
    assert bonuses == [0, 100, 0] and {(env, rank) for env, _, rank in episodes} == {(0, 1), (1, 2), (2, 3)}
    assert {env for env, total, _ in episodes if total > 100} == {1}
    assert min(length for _, length in episodes_in(folder / "late")["0.0.monitor.csv"]) > 5


@for_cases("failure")
def test_an_actor_that_raises_is_named_and_the_run_resumes(found, folder):
    error, gradient_steps = found[0]
    assert gradient_steps == (STEPS - 64) // 8 * 2
    assert error.startswith("ActorError: Actor 1 (rank 2) failed.") and "The simulator broke." in error
    assert [error for error, _ in found[1:]] == ["SystemExit: 1"] * 3
    steps = [int(row["run/steps"]) for row in read_rows(folder / "failed/progress.csv")]
    assert steps == sorted(set(steps)) and steps[-1] == STEPS


@for_cases("refusals")
def test_all_ranks_refuse_what_cannot_work(found, folder):
    for errors in found:
        for error, words in zip(errors, ["can't share 1 actor", "set normalize=True", "could block"], strict=True):
            assert error.startswith("UsageError") and words in error
    assert not (folder / "refused").exists()


@for_cases("idle")
def test_ranks_that_wait_use_no_core(found):
    """One that spun would have most of a core, or on a busy machine its fair share."""
    assert np.max(found[:2]) < 0.1
