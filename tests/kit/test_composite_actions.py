"""Tuple and Dict actions."""

import enum
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, ppo2
from baselines._algorithms import FOR_ONE_AGENT, find_algorithm
from baselines.common.policies import build_policy
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv
from tests import toy
from tests.contract.subjects import learn, subject
from tests.envs import Counter, Noise
from tests.kit.envs import NESTED, PAIR, Drift, Shot
from tests.support import copied_after, flat_weights, has_resumed_exactly

ON_POLICY = ("ppo2", "impala", "ppo1", "a2c", "trpo_mpi", "rnd", "acktr", "vmpo", "option_critic")
VECTOR = spaces.Box(-1, 1, (3,))


def test_a_task_that_needs_both_parts_is_learned():
    env = DummyVecEnv([Shot] * 8)
    model = ppo2.learn(env=env, total_timesteps=4096, nsteps=16, num_hidden=16, lr=0.01, seed=0)
    assert baselines.evaluate(model, Shot(), episodes=40, seed=0).returns.all()
    assert model.inspect(np.ones(2)).std < 2.5  # it began at 5


# The others only ask the distribution for its likelihoods and its entropy, as ppo2 does.
@pytest.mark.parametrize("alg", ["impala", "trpo_mpi", "acktr", "vmpo", "option_critic"])
def test_an_on_policy_algorithm_trains_every_part_and_loads(alg):
    model = learn(alg, "run", DummyVecEnv([Drift] * 2), steps=256)
    head = model.policy.policy_head
    assert np.all(head.head.bias.numpy()) and np.all(head.logstd.numpy())
    action = baselines.load("run").predict(np.ones(1))[0]
    assert action in NESTED
    np.testing.assert_equal(action, model.predict(np.ones(1))[0])


def test_a_resume_replays_them_exactly():
    def train(folder, **options):
        return flat_weights(toy.train(folder, DummyVecEnv([Drift] * 2), 256, **options))

    unbroken = train("unbroken", **copied_after(128, "run"))
    assert np.array_equal(train("run", resume=True), unbroken) and has_resumed_exactly("run")


@pytest.mark.parametrize("alg", [alg for alg in FOR_ONE_AGENT if alg not in ON_POLICY])
def test_the_other_algorithms_refuse_them(alg):
    keywords = subject(alg).keywords_for(subject(alg).env_id)
    env = subject(alg).adapted(Counter(action_space=PAIR))
    with pytest.raises(UsageError, match=r"needs [\w ]+ actions.* Tuple\(.*Use ppo2|can't take Tuple actions"):
        find_algorithm(alg).learn(env=env, total_timesteps=64, **keywords)


def test_each_kind_of_vector_env_gets_the_same_actions():
    def weights(env):
        model = toy.learn(env=env, total_timesteps=128, seed=0)
        env.close()
        return flat_weights(model)

    expected = weights(DummyVecEnv([Drift] * 2))
    for kind in (SubprocVecEnv, gymnasium.vector.SyncVectorEnv):
        np.testing.assert_array_equal(weights(kind([Drift] * 2)), expected)


@pytest.mark.parametrize("count", [1, 2])
def test_a_vector_env_takes_an_array_for_each_part_or_a_list_of_actions(count):
    env = DummyVecEnv([lambda: Counter(9, action_space=PAIR)] * count)
    env.reset()
    parts = np.array([1, 0])[:count], np.float32([[11], [12]])[:count]
    as_list = list(zip(*parts, strict=True))
    for actions in (parts, as_list, as_list[0] if count == 1 else tuple(as_list)):
        env.step(actions)
    np.testing.assert_equal([own.actions for own in env.envs], [[action] * 3 for action in as_list])


def test_predict_step_and_inspect_are_in_the_units_of_each_part():
    space = spaces.Tuple([spaces.Box(10, 20, (1,)), spaces.Discrete(2, start=5), spaces.Box(-1, 1, (1,))])
    model = build_policy(Noise(VECTOR, space), "mlp", num_layers=0)()
    model.pdtype.head.set_weights([np.zeros((3, 4)), np.array([0.2, 0, np.log(3), -4])])
    model.pdtype.logstd.assign(np.log(np.float32([[0.4, 1]])))
    np.testing.assert_equal(model.predict(np.zeros(3))[0], ([16], 6, [-1]))
    np.testing.assert_equal(model.predict(np.zeros((2, 3)))[0], ([[16]] * 2, [6] * 2, [[-1]] * 2))

    found = model.inspect(np.zeros(3), ([18], 5, [-4]))
    np.testing.assert_allclose([found.mean, found.std, found.probabilities], [[16, -4], [2, 1], [0.25, 0.75]], 1e-6)
    assert found.log_prob == pytest.approx(-0.5 - np.log(2) - np.log(2 * np.pi) + np.log(0.25))

    actions, _, _, neglogps = model.step(np.zeros((4000, 3)))
    np.testing.assert_allclose([actions[0].std(), actions[1].mean(), actions[2].std()], [2, 5.75, 1], rtol=0.06)
    np.testing.assert_allclose(model.inspect(np.zeros((4000, 3)), actions).log_prob, -neglogps - np.log(5), atol=1e-4)
    for wrong in (([18], 7, [0]), ([18], 5), {"a": 1}):
        with pytest.raises(UsageError, match="Give one action of Tuple"):
            model.inspect(np.zeros(3), wrong)


def test_a_loaded_model_plays_an_env_whose_keys_no_file_can_hold():
    key = enum.Enum("Part", "ARM").ARM
    env = Counter(action_space=spaces.Dict({key: spaces.Discrete(2)}))
    build_policy(env, "mlp", num_layers=0)().save("model")
    assert baselines.evaluate(baselines.load("model"), env, episodes=1).returns == [3]


def test_what_cannot_work_is_refused():
    model = build_policy(Shot(), "mlp", num_layers=0)()
    with pytest.raises(UsageError, match=r"its actions are Box\(10.0, 20.0"):
        baselines.evaluate(model, Noise(Shot.observation_space, spaces.Tuple([PAIR[0], spaces.Box(0, 1, (1,))])))
    with pytest.raises(UsageError, match="Recording can't take Tuple actions"):
        baselines.record(model, "demos.npz", Shot())
    assert not Path("demos.npz").exists()
    with pytest.raises(UsageError, match="mask_actions needs Discrete or MultiDiscrete"):
        ppo2.learn(env=Shot(), total_timesteps=64, mask_actions=True)
    with pytest.raises(UsageError, match="gaussian_fixed_var=False doesn't apply to Tuple"):
        learn("ppo1", "run", Shot(), keywords={"gaussian_fixed_var": False})
    with pytest.raises(UsageError, match="Text actions are not supported"):
        ppo2.learn(env=Noise(VECTOR, spaces.Tuple([PAIR, spaces.Text(3)])), total_timesteps=64)
