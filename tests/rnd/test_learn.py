import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import RunOptions, UsageError, bench, ppo2, rnd, run
from baselines.kit import tf
from baselines.ppo2.agent import Batch
from baselines.rnd.novelty import Distillation
from tests.a2c.updates import compiled, skip_updates
from tests.contract.subjects import learn
from tests.envs import Counter, Masked
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights, read_rows, stop_at


@unoptimized_graphs()
def test_the_first_rollouts_count_as_steps_train_nothing_and_resume_exactly():
    keywords, env = {"init_rollouts": 3, "log_interval": 1}, Counter()
    untrained = learn("rnd", "none", Counter(), steps=0)
    unbroken = learn("rnd", "unbroken", env, 128, keywords=keywords)
    assert len(env.actions) == 128 and unbroken.optimizer.steps.numpy() == 4
    assert [bool(row["bonus_mean"]) for row in read_rows("unbroken/progress.csv")] == [False, False, False, True]

    stopped = learn("rnd", "run", Counter(), 128, keywords=keywords, callbacks=[stop_at(64)])
    assert np.array_equal(flat_weights(stopped), flat_weights(untrained))
    np.testing.assert_equal(stopped.novelty.get_state()["weights"], untrained.novelty.get_state()["weights"])
    resumed = learn("rnd", "run", Counter(), 128, keywords=keywords, resume=True)
    np.testing.assert_equal(resumed.get_state(), unbroken.get_state())


@pytest.mark.parametrize(("steps", "expected"), [(40, 1), (400, 10), (40_000, 50)])
def test_by_default_they_are_a_tenth_of_the_run(steps, expected):
    small = {"nsteps": 4, "nminibatches": 1, "num_hidden": 4, "predictor_hidden": 4, "preset": False}
    rnd.learn(env=Counter(), total_timesteps=steps, callbacks=[stop_at(4)], log_path="run", **small)
    assert json.loads(Path("run/metadata.json").read_text())["arguments"]["init_rollouts"] == expected


def test_a_run_that_is_too_short_warns_and_a_loaded_model_does_not_wait_again(monkeypatch, capsys):
    learn("rnd", "first", Counter(), 64, keywords={"init_rollouts": 2})
    assert "ends at step 64, before it learns anything" in "".join(capsys.readouterr())

    trained = []
    skip_updates(monkeypatch)
    monkeypatch.setattr(Distillation, "train", lambda _, obs, rows, lr: trained.append((rows.shape, lr)) or {})
    keywords = {"init_rollouts": 2, "load_path": "first", "predictor_fraction": 0.5, "predictor_lr": 0.25}
    learn("rnd", "second", Counter(), 32, keywords=keywords)
    assert trained == [((4, 8), 0.25)] and "Warning" not in "".join(capsys.readouterr())
    with pytest.raises(UsageError, match="Set predictor_hidden=8"):
        learn("rnd", "third", Counter(), 0, keywords={"load_path": "first", "predictor_hidden": 9})


@unoptimized_graphs()
def test_the_advantages_are_weighted_and_both_values_are_trained():
    model = learn("rnd", "run", Counter(), 0, keywords={"ext_coef": 2, "int_coef": 0.5})
    rng = np.random.default_rng(0)
    obs, returns, old_values = (rng.standard_normal((16, width), np.float32) for width in (1, 2, 2))
    samples, ratios = rng.integers(2, size=16), rng.uniform(0.5, 1.5, 16).astype(np.float32)
    pd, values = model.policy(tf.constant(obs))
    batch = Batch(obs, samples, returns, old_values, pd.neglogp(samples).numpy() + np.log(ratios), None)
    metrics = compiled(model.agent.update, model)(batch, np.arange(16)[None, None], 0.01, 9.0, None)
    policy_loss, value_loss = metrics["loss/policy_loss"], metrics["loss/value_loss"]

    advantages = (returns - old_values) @ [2, 0.5]
    assert policy_loss == pytest.approx(-np.mean(ratios * (advantages - advantages.mean()) / advantages.std()), 1e-4)
    assert value_loss == pytest.approx(0.5 * np.square(values - returns).mean(0).sum(), 1e-5)
    assert all(head.bias.numpy() != 0 for head in (model.value_head, *model.intrinsic_head.layers))
    extrinsic = model.policy(tf.constant(obs))[1][:, 0]
    np.testing.assert_allclose(
        [model.value(obs), model.step(obs)[1], model.inspect(obs).value], [extrinsic] * 3, atol=1e-6
    )


@unoptimized_graphs()
def test_a_recurrent_policy_trains_with_masks_and_loads():
    keywords = {"nsteps": 16, "init_rollouts": 0, "predictor_hidden": 4, "noptepochs": 1, "mask_actions": True}
    keywords["preset"] = False
    env, options = Masked(terminated=False), RunOptions(log_path="run")  # it fails on a forbidden action
    model = rnd.learn(network="lstm", nlstm=4, env=env, total_timesteps=32, seed=0, options=options, **keywords)
    assert [float(row["loss/approxkl"]) < 1e-5 for row in read_rows("run/progress.csv")] == [True, True]
    acts = [each.predict([1.0], action_mask=[0, 1, 1, 0, 1]) for each in (model, baselines.load("run"))]
    np.testing.assert_equal(*acts)


@unoptimized_graphs()
def test_a_model_that_another_optimizer_trained_keeps_its_predictor_when_loaded_or_copied(monkeypatch):
    skip_updates(monkeypatch)
    model = learn("rnd", "run", Counter(), 64, keywords={"optimizer": "sgd"})
    for other in (baselines.load("run"), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):  # noqa: S301
        for name in ("weights", "intrinsic_head", "novelty"):
            np.testing.assert_equal(other.get_state()[name], model.get_state()[name])


def test_ppo2_and_rnd_start_from_each_others_policies():
    first = learn("rnd", "run", Counter(), 0)
    first.save("rnd")
    plain = ppo2.learn(network="mlp", num_hidden=8, env=Counter(), total_timesteps=0, load_path="rnd", preset=False)
    plain.save("ppo2")
    again = learn("rnd", "run", Counter(), 0, seed=1, keywords={"load_path": "ppo2"})
    assert np.array_equal(flat_weights(again), flat_weights(first))


@pytest.mark.parametrize("keywords", [{"int_gamma": 1}, {"predictor_fraction": 0}, {"nminibatches": 5}], ids=str)
def test_settings_that_cannot_work_are_refused(keywords):
    with pytest.raises(UsageError, match=next(iter(keywords))):
        learn("rnd", "run", Counter(), keywords=keywords)


@pytest.mark.xla
def test_opens_a_lock_that_chance_never_opens():
    # The lock needs its full length: without a bonus, a drifting policy now and then opens one of ten steps by luck.
    task = "--env=tests.rnd.envs:CombinationLock-v0 --num_timesteps=6e4 --seed=100 --target_return=0.93"
    run.main(["--alg=rnd", *task.split(), "--log_path=run"])
    assert bench.load_results("run")["r"].tail(100).mean() > 0.9
