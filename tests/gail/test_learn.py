import copy
import os
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError, gail
from baselines._demos import own_layout
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.gail import behavior_clone, trpo_mpi
from baselines.gail.adversary import Adversary, TransitionClassifier
from baselines.gail.dataset.mujoco_dset import Mujoco_Dset
from baselines.gail.mlp_policy import MlpPolicy
from tests.a2c.updates import skip_updates
from tests.demos.support import balance_pole, played, swing_up
from tests.envs import Counter, Identity
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights, read_rows

SMALL = {"num_hidden": 8, "adversary_hidden_size": 16, "timesteps_per_batch": 64, "seed": 0, "preset": False}


def train(env, demos, steps, **keywords):
    options = RunOptions(log_path="run")
    return gail.learn(env=env, expert_path=demos, total_timesteps=steps, options=options, **SMALL | keywords)


@pytest.fixture
def skipped(monkeypatch):
    """What the policy's updates are given. Neither they nor the discriminator's learn anything."""
    monkeypatch.setattr(Adversary, "update", lambda *arguments, lr: {})
    return skip_updates(monkeypatch)


def test_training_does_not_depend_on_the_envs_reward(monkeypatch):
    given = skip_updates(monkeypatch)
    demos, states, scores = played("CartPole-v1", balance_pole, 1), [], []
    for reward_for in (lambda reward: reward, lambda reward: np.random.default_rng().normal(-5, 9)):
        env = DummyVecEnv([lambda f=reward_for: gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), f)])
        states.append(train(VecNormalize(env), demos, 768).get_state()["adversary"])
        scores.append(read_rows("run/progress.csv")[-1])
    np.testing.assert_equal(*states)
    assert len(given) == 2 * 12
    np.testing.assert_equal(given[:12], given[12:])
    assert scores[0]["EpRewMean"] == scores[1]["EpRewMean"] and scores[0]["EpTrueRewMean"] != scores[1]["EpTrueRewMean"]


def test_every_batch_counts_and_both_returns_are_logged(skipped, monkeypatch):
    monkeypatch.setattr(Adversary, "rewards", lambda self, obs, samples: 10 * obs[:, 0])
    envs = [Counter(length=7), Counter(length=7)]
    train(
        DummyVecEnv([lambda env=env: env for env in envs]), played(Counter(), lambda obs: 1), 60, timesteps_per_batch=10
    )
    last = read_rows("run/progress.csv")[-1]
    assert [len(env.actions) for env in envs] == [30, 30] and last["TimestepsSoFar"] == "60"
    assert (float(last["EpTrueRewMean"]), float(last["EpRewMean"])) == (7, 10 * sum(range(7)))


@pytest.mark.parametrize(
    ("space", "keywords", "threshold"),
    [
        (spaces.Discrete(3), {"generator": "ppo", "num_hidden": 64}, 90),
        (spaces.Box(-1, 1, (1,)), {"reward_balance": 0.5, "gradient_penalty": 0.1, "max_kl": 0.03}, -2),
    ],
)
def test_imitates_on_episodes_of_one_length(space, keywords, threshold):
    env, demos = Identity(space), played(Identity(space), lambda obs: obs)
    settings = {"g_step": 1, "d_step": 4, "d_stepsize": 0.01, "gamma": 0, "timesteps_per_batch": 128}
    model = train(env, demos, 4096, **settings | keywords)
    assert baselines.evaluate(model, Identity(space), episodes=3, seed=7).returns.mean() > threshold


@pytest.mark.parametrize("wrap", [lambda env: env, VecNormalize])
def test_the_statistics_of_the_first_rollouts_leave_a_clone_as_it_is(wrap, skipped):
    demos, env = played("Pendulum-v1", swing_up), wrap(make_vec_env("Pendulum-v1", None, 4, 0))
    actions = []
    options = RunOptions(callbacks=[lambda status: actions.append(status.model.predict(demos.observations)[0])])
    settings = SMALL | {"pretrain_steps": 300, "timesteps_per_batch": 512, "g_step": 1}
    gail.learn(env=env, expert_path=demos, total_timesteps=2048, options=options, **settings)
    assert np.abs(actions[-1] - actions[0]).max() < 0.01 * np.ptp(actions[0])


@unoptimized_graphs()
def test_a_model_keeps_its_discriminator_with_any_optimiser_and_is_a_value():
    env = Identity(spaces.Discrete(3))
    model = train(env, played(env, lambda obs: obs), 64, g_step=1, pretrain_steps=2, optimizer="sgd")
    rewards, found = model.reward_giver.get_reward([0, 1], [0, 2]), model.inspect([0, 1])
    assert found.value == pytest.approx(model.value([0, 1])) and found.probabilities.sum(1) == pytest.approx([1, 1])
    for other in (baselines.load("run"), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):  # noqa: S301
        np.testing.assert_equal(other.reward_giver.get_reward([0, 1], [0, 2]), rewards)
        np.testing.assert_equal(other.inspect([0, 1]), found)


def test_pretraining_clones_once(skipped):
    env, said = Identity(spaces.Discrete(3)), []
    keywords = {"env": env, "expert_path": played(env, lambda obs: obs), "pretrain_steps": 300, "g_step": 1, **SMALL}
    for steps in (64, 128):
        model = gail.learn(total_timesteps=steps, options=RunOptions(log_path="run", resume=True), **keywords)
        said.append(Path("run/log.txt").read_text().count("Cloned the demonstrations"))
    assert model.predict([0, 1, 2])[0].tolist() == [0, 1, 2] and said == [1, 1]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"generator": "ppo", "max_kl": 0.1}, "max_kl has no effect"),
        ({"reward": "fairl", "reward_balance": 1}, "reward_balance has no effect"),
        ({"pugail_beta": 0}, "pugail_beta has no effect"),
        ({"d_step": 65}, "Lower d_step"),
        ({"expert_path": None}, "Set expert_path"),
    ],
)
def test_what_cannot_work_is_refused_before_any_file_is_written(keywords, message):
    with pytest.raises(UsageError, match=message):
        gail.learn(env=Counter(), total_timesteps=99, **SMALL | {"expert_path": "unread.npz"} | keywords)
    assert not os.listdir()


def policy_fn(name, ob_space, ac_space, reuse=False):
    return MlpPolicy(name=name, ob_space=ob_space, ac_space=ac_space, reuse=reuse, hid_size=8, num_hid_layers=2)


@unoptimized_graphs()
def test_the_functions_of_openai_baselines_clone_train_save_and_evaluate():
    own_layout.write("expert.npz", played("CartPole-v1", balance_pole, 2))
    env, dataset, seen = gymnasium.make("CartPole-v1"), Mujoco_Dset("expert.npz"), []
    cloned = behavior_clone.learn(
        env, policy_fn, dataset, max_iters=3e2, optim_stepsize=0.01, log_dir="bc", verbose=True
    )
    assert [row["total_timesteps"] for row in read_rows("bc/progress.csv")] == ["100", "200", "300"]

    reward_giver = TransitionClassifier(env, 8, lr_rate=0)
    untrained = reward_giver.network.get_weights()
    fixed = {"g_step": 1, "d_step": 1, "entcoeff": 0, "gamma": 0.9, "lam": 0.9, "max_kl": 1e-4, "cg_iters": 2}
    trpo_mpi.learn(
        *(env, policy_fn, reward_giver, dataset, 0, True, cloned),
        **{"save_per_iter": 2, "ckpt_dir": "models", "log_dir": "gail", "task_name": "task", **fixed},
        timesteps_per_batch=32,
        max_iters=3,
        callback=lambda variables, _: seen.append((variables["pi"], os.path.exists("models/task"))),
    )
    assert [is_saved for _, is_saved in seen] == [False, False, True]
    assert all(float(row["meankl"]) <= 1.5e-4 for row in read_rows("gail/progress.csv"))
    np.testing.assert_equal(reward_giver.network.get_weights(), untrained)
    loaded = baselines.load("models/task")
    assert np.array_equal(flat_weights(loaded), flat_weights(seen[0][0]))
    assert np.array_equal(
        loaded.reward_giver.get_reward(dataset.obs, dataset.acs), reward_giver.get_reward(dataset.obs, dataset.acs)
    )


def test_reuse_shares_the_weights_of_the_policy_with_that_name():
    box, actions = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)
    first, second = policy_fn("a", box, actions), policy_fn("a", box, actions, reuse=True)
    assert first.policy_network is second.policy_network is not policy_fn("a", box, actions).policy_network
    with pytest.raises(UsageError, match="other spaces or sizes"):
        policy_fn("a", box, box, reuse=True)
