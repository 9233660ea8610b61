import copy
import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import UsageError, logger, run
from baselines.bench import Monitor
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor
from baselines.her import her, learn
from tests.her.envs import BitFlip, Point, Tagged
from tests.her.support import POINT, batches_in, collect, train
from tests.learning import until
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import unoptimized_graphs
from tests.support import ROOT, episodes_in, flat_weights, read_rows, stop_at

BRISK = {"layers": 2, "hidden": 64, "batch_size": 128, "polyak": 0.7, "lr": 3e-3, "n_test_rollouts": 0}


@unoptimized_graphs()
def test_the_best_policy_survives_a_resume_and_each_file_loads(monkeypatch):
    monkeypatch.setattr(her, "play_tests", lambda *args: {"test/success_rate": (0.2, 0.9, 0.5)[args[-1]]})
    weights, keywords = [], {"n_cycles": 1, "save_path": "saved", "policy_save_interval": 2, "n_test_rollouts": 1}
    callbacks = [lambda status: weights.append(flat_weights(status.model))]
    train(steps=36, options={"callbacks": [*callbacks, stop_at(24)]}, **keywords)
    train(steps=36, options={"callbacks": callbacks, "resume": True}, **keywords)

    epochs = {"model.safetensors": 2, "policy_0": 0, "policy_2": 2, "policy_best": 1, "policy_latest": 2}
    assert {file.name for file in Path("saved").iterdir()} == set(epochs)
    for name, epoch in epochs.items():
        path = f"saved/{name}".removesuffix("model.safetensors")
        loaded = run.main([f"--load_path={path}", f"--env={POINT}", "--num_timesteps=0", "--save_path=saved"])
        assert np.array_equal(flat_weights(loaded), weights[epoch])

    flags = ["--load_path=saved", "--save_path=saved", "--num_timesteps=12", "--n_batches=1", "--n_test_rollouts=1"]
    run.main([f"--env={POINT}", *flags])
    assert np.array_equal(flat_weights(baselines.load("saved/.previous/1/policy_best")), weights[1])
    assert not np.array_equal(flat_weights(baselines.load("saved/policy_best")), weights[1])


def test_the_models_ways_of_acting_agree_and_survive_pickling():
    model = train(relative_goals=True)
    obs = {key: np.random.default_rng(len(key)).uniform(-1, 1, (500, 2)) for key in Point.observation_space}
    parts = obs["observation"], obs["achieved_goal"], obs["desired_goal"]
    actions, values = model.get_actions(*parts, compute_Q=True)
    assert values.shape == (500, 1) and np.array_equal(model.value(obs), values[:, 0])
    for same in (
        model.predict(obs)[0],
        model.actor()(obs, None, ()),
        copy.deepcopy(model).predict(obs)[0],
        pickle.loads(pickle.dumps(model)).step(obs)[0],  # noqa: S301
    ):
        assert same == pytest.approx(actions, abs=1e-6)
    assert model.step({key: part[:1] for key, part in obs.items()})[0] == pytest.approx(actions[0], abs=1e-6)
    assert not np.allclose(model.get_actions(*parts, use_target_net=True), actions, atol=1e-4)
    assert np.std(model.get_actions(*parts, noise_eps=0.01) - actions) == pytest.approx(0.01, rel=0.1)
    assert (model.get_actions(*parts, random_eps=0.3) != actions).all(axis=1).mean() == pytest.approx(0.3, abs=0.07)
    assert train(steps=0, load_path="run").predict(obs)[0] == pytest.approx(actions, abs=1e-6)
    with pytest.raises(UsageError, match="relative_goals=True"):
        train(steps=0, load_path="run", relative_goals=False)


def test_workers_and_tests_on_the_training_env_change_nothing():
    def make(folder, index):
        return lambda: Monitor(gymnasium.wrappers.TimeLimit(Point(), 12), f"{folder}/{index}")

    results = []
    for kind, tests in ((DummyVecEnv, 0), (SubprocVecEnv, 2)):
        folder = Path(kind.__name__).absolute()
        folder.mkdir()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(ROOT))
            env = VecMonitor(kind([make(folder, index) for index in range(2)]), folder / "all")
        with env:
            batches, _ = batches_in(env, 60, collect, horizon=10, n_cycles=1, n_test_rollouts=tests)
            has_tensorflow = env.unwrapped._apply(lambda _: "tensorflow" in __import__("sys").modules, [0])[0]
        results.append((batches, episodes_in(folder)))
    np.testing.assert_equal(*results)
    assert len(results[0][1]["all.monitor.csv"]) == 4 and not has_tensorflow
    assert [row["test/episode"] for row in read_rows("run/progress.csv")] == ["4", "8", "12"]


def test_gymnasiums_own_workers_give_the_same_rewards():
    env = gymnasium.vector.AsyncVectorEnv([lambda: BitFlip(3)] * 2, context="fork")
    try:
        model = collect(env, 6, n_test_rollouts=1)
    finally:
        env.close()
    assert model.reward_range == [-1, 0] and model.settings["gamma"] == 1 - 1 / 3


def test_the_log_has_success_rates_from_training_and_from_eval_env():
    env = DummyVecEnv([lambda: Tagged(50, is_success=True), lambda: Tagged(12)])
    collect(env, 100, eval_env=Tagged(3, is_success=True), n_test_rollouts=2, test_with_polyak=True)
    (row,) = read_rows("run/progress.csv")
    expected = {"epoch": 0, "train/episode": 5, "train/success_rate": 0.2, "test/episode": 4, "test/success_rate": 1}
    assert {key: float(row[key]) for key in expected} == expected
    others = ["test/mean_Q", "stats_o/mean", "stats_o/std", "stats_g/mean", "stats_g/std"]
    assert np.isfinite([float(row[key]) for key in others]).all()


@pytest.mark.filterwarnings("ignore:The env has no step limit")
def test_with_no_step_limit_a_test_may_last_as_long_as_training_episodes_have():
    env, eval_env = Tagged(70, is_success=True), Tagged(70, is_success=True)
    env.max_episode_steps = eval_env.max_episode_steps = None
    collect(env, 100, eval_env=eval_env, n_test_rollouts=1)
    assert float(read_rows("run/progress.csv")[-1]["test/return"]) == -70


def test_a_drawn_seed_repeats_the_run():
    first, _ = batches_in(run=collect, seed=None, rollout_batch_size=2)
    seed = json.loads(Path("run/metadata.json").read_text())["seed"]
    np.testing.assert_equal(batches_in(run=collect, seed=seed, rollout_batch_size=2)[0], first)


def test_two_ranks_with_very_different_episodes():
    run_on_two_ranks("tests.her.ranks")
    first, second = (dict(np.load(f"{rank}.npz")) for rank in (0, 1))
    assert not np.array_equal(first.pop("actions"), second.pop("actions"))
    np.testing.assert_equal(first, second)
    assert first["gradient"] == pytest.approx(2 * 1 + 2 * 2)  # the sum of the ranks' 2 (Q - r), with Q = 0
    assert [len(rows) for rows in episodes_in("run").values()] == [5, 5, 0, 0]
    row = read_rows("run/progress.csv")[-1]
    assert [float(row[key]) for key in ("total_timesteps", "eplenmean", "train/episode", "test/episode")] == [
        160,
        7,
        10,
        8,
    ]


def test_a_hand_task_runs_a_cycle():
    train("HandManipulateBlockRotateZ-v1", 10, horizon=10)
    assert float(read_rows("run/progress.csv")[0]["loss/critic_loss"]) > 0


def test_bit_flipping_is_learned_with_hindsight():
    def score(model, seed):
        return baselines.evaluate(model, BitFlip(6), episodes=100, seed=seed).successes.mean()

    keywords = {"horizon": 100, "gamma": 0.85, "options": until(lambda model, seed: score(model, seed) > 0.92)}
    model = learn(env=BitFlip(6), total_timesteps=10_000, seed=0, preset=False, **BRISK, **keywords)
    assert score(model, seed=1) > 0.8


def test_fetch_reach_is_learned_in_2000_steps():
    options = until(lambda model, seed: baselines.evaluate(model, episodes=3, seed=seed).returns.mean() > -8, 500)
    model = learn(env="FetchReach-v4", total_timesteps=2000, seed=0, num_env=1, n_batches=80, options=options, **BRISK)
    assert json.loads(Path(logger.get_dir(), "params.json").read_text())["n_cycles"] == 10
    assert baselines.evaluate(model, episodes=20, seed=1).returns.mean() > -15
