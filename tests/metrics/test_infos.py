"""The keys that all algorithms log, and the means of `info_keywords`."""

import functools
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from baselines import RunOptions, UsageError, logger
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv
from tests import toy
from tests.contract.subjects import learn, subject
from tests.envs import Counter
from tests.metrics.envs import Reporting
from tests.rank_pair import run_on_two_ranks
from tests.support import flat_weights, read_rows, stop_at

KEYS = "cost, bump,score,parts.a"
MAKERS = [Reporting, functools.partial(Reporting, 3.0)]


def last_row(folder="run"):
    return logger.read_csv(f"{folder}/progress.csv").iloc[-1]


def means(prefix="info/"):
    return {key.removeprefix(prefix): value for key, value in last_row().items() if key.startswith(prefix)}


def test_the_common_keys_and_a_success_rate_come_without_asking():
    toy.train("run", Reporting(), 24, log_interval=1)
    rows = logger.read_csv("run/progress.csv")
    assert rows["run/steps"].tolist() == [4, 8, 12, 16, 20, 24] and set(rows["run/return"]) == {4}
    np.testing.assert_equal(rows["run/success_rate"].tolist(), [np.nan] * 3 + [1 / 4, 1 / 5, 1 / 6])
    assert rows["run/seconds"].is_monotonic_increasing and not means()


def test_a_success_that_is_no_number_is_ignored():
    class Wordy(Counter):
        def step(self, action):
            return *super().step(action)[:4], {"success": np.ones(2)}

    toy.train("run", Wordy(), 8, eval_env=Wordy())
    assert not [key for key in last_row().index if "success" in key]


VECTOR_ENVS = {
    "dummy": DummyVecEnv,
    "workers": functools.partial(SubprocVecEnv, context="fork"),
    "async": functools.partial(AsyncVectorEnv, context="fork"),
    **{mode.name: functools.partial(SyncVectorEnv, autoreset_mode=mode) for mode in AutoresetMode},
    "late_resets": lambda makers: gymnasium.vector.VectorWrapper(SyncVectorEnv(makers)),
}


@pytest.mark.parametrize("kind", VECTOR_ENVS)
def test_each_kind_of_key_has_its_known_mean_in_each_kind_of_vector_env(kind, capsys):
    env = VECTOR_ENVS[kind](MAKERS)
    toy.train("run", env, 32, info_keywords=KEYS)
    env.close()
    assert means() == {"cost": 5, "bump": 40, "score": 5, "parts.a": 7}
    assert last_row()["run/success_rate"] == 0.25 and "Warning" not in capsys.readouterr().out


def test_the_mask_of_a_batched_info_leaves_out_the_envs_that_lack_the_key():
    toy.train("run", SyncVectorEnv([Reporting, Counter]), 32, info_keywords=KEYS)
    assert means() == {"cost": 2.5, "bump": 20, "score": 2.5, "parts.a": 7}


def test_envpool_gives_its_infos():
    pytest.importorskip("envpool")
    toy.train("run", "envpool/CartPole-v1", 8, num_env=2, info_keywords="env_id,elapsed_step")
    assert means() == {"env_id": 0.5, "elapsed_step": 2.5}


def test_the_means_are_recent_and_a_resume_repeats_them():
    class Rare(Reporting):
        def step(self, action):
            *result, info = super().step(action)
            return *result, info | ({"rare": self.clock} if self.clock % 20 == 1 else {})

    options = {"nsteps": 200, "log_interval": 1, "info_keywords": "clock,score,rare", "resume": True}
    plain = toy.train("plain", Rare(), 2400, nsteps=200)
    toy.train("broken", Rare(), 2400, callbacks=stop_at(1800), **options)
    toy.train("broken", Rare(), 2400, **options)
    assert np.array_equal(flat_weights(toy.train("run", Rare(), 2400, **options)), flat_weights(plain))
    # The steps 1401 to 2400, the episodes 501 to 600, and the hundred values 401, 421, ... 2381.
    assert means() == {"clock": 1900.5, "score": 550.5, "rare": 1391}
    whole, broken = (logger.read_csv(f"{x}/progress.csv").filter(regex="info/|success") for x in ("run", "broken"))
    assert whole.shape == (12, 4) and whole.equals(broken)


def test_a_resume_may_ask_for_other_keys():
    toy.train("run", Reporting(), 8, info_keywords="cost,bump")
    toy.train("run", Reporting(), 16, info_keywords="cost,score", resume=True)
    np.testing.assert_equal(means(), {"cost": 2.5, "bump": np.nan, "score": 3.5})


def test_an_evaluation_counts_only_the_episodes_that_it_scores():
    toy.train("run", Reporting(), 4, info_keywords=KEYS, eval_env=DummyVecEnv(MAKERS), eval_episodes=3)
    # The first env plays two episodes, and the second one.
    assert means("eval_info/") == pytest.approx({"cost": 50 / 12, "bump": 200 / 6, "score": 2, "parts.a": 7})


def test_a_wrong_key_gets_one_warning_after_the_first_episode_and_training_goes_on(capsys):
    said = []
    listen = lambda status: said.append(capsys.readouterr().out)  # noqa: E731
    toy.train("run", Reporting(), 16, nsteps=2, info_keywords="scroe,zzz,phase,parts,score", callbacks=listen)
    assert [text.count("Warning") for text in said] == [2, 2, 0, 0, 0, 0, 0, 0]
    assert "info['phase'] is 'walk'" in said[0] and "as in parts.a" in said[0]
    assert "'scroe'" in said[1] and "Did you mean score?" in said[1]
    assert "The infos had: bump, clock, cost, parts.a, phase, score." in said[1]
    assert means()["score"] == 2.5 and Path("run/model.safetensors").exists()


def test_a_run_that_ends_before_any_episode_still_warns(capsys):
    toy.train("run", Reporting(), 2, nsteps=1, info_keywords="cots")
    assert capsys.readouterr().out.count("Did you mean cost?") == 1


def test_keys_must_be_text():
    with pytest.raises(UsageError, match="info_keywords must be a list"):
        RunOptions(info_keywords=[1])


def test_an_offline_algorithm_has_only_the_infos_of_its_evaluations(capsys):
    with pytest.raises(UsageError, match="info_keywords needs an evaluation"):
        learn("bc", "run", Reporting(), 32, info_keywords="cost")
    assert not Path("run").exists()
    learn("bc", "run", Reporting(), 32, info_keywords="cost,bumb", eval_env=Reporting())
    assert means("eval_info/")["cost"] == 2.5 and last_row()["run/return"] == 4 and not means()
    assert capsys.readouterr().out.count("Did you mean bump?") == 1


@pytest.mark.parametrize("alg", ["deepq", "ddpg", "her"])
def test_algorithms_with_collectors_of_their_own_log_them_too(alg):
    env = subject(alg).adapted(Reporting(action_space=subject(alg).action_space))
    learn(alg, "run", env, 16, info_keywords="cost,bump")
    assert means() == {"cost": 2.5, "bump": 20} and last_row()["run/steps"] >= 16


def test_ranks_share_their_infos_and_episodes_and_keep_their_own_callbacks():
    run_on_two_ranks("tests.metrics.ranks")
    np.testing.assert_equal(means(), {"cost": 5, "score": 5, "second": 5, "cots": np.nan})
    assert Path("run/log.txt").read_text().count("Did you mean cost?") == 2  # at the start and at the resume
    steps = [int(row["run/steps"]) for row in read_rows("run/progress.csv")]
    assert steps == [8, 16, 32] == list(logger.read_tb("run").index + 1)
