from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

from baselines import NonFiniteError, UsageError, deepq, sac, td3
from baselines._envs.entrance import as_vec_env
from baselines._envs.spec import EnvSpec
from baselines._mpi.communicator import Communicator
from baselines._replay.table import Column
from baselines._tensor.backend import keras
from baselines._training.off_policy import Pace, ReplayCollector
from baselines.common.vec_env import DummyVecEnv, VecFrameStack
from tests.envs import Counter, Masked, Noise, Spoiled

UNIT = spaces.Box(-1, 1, (1,))


def collector_for(env, bootstrap=True, masks=False):
    venv = as_vec_env(env)
    run = SimpleNamespace(env=venv, bootstrap_time_limits=bootstrap, has_steps=True)
    collector = ReplayCollector(
        run, EnvSpec.of(venv, masks), 100, Column((), np.int32), EnvSpec.of(venv).actions.to_env
    )
    collector.begin(venv.reset(seed=0))
    return collector


def filled(env, steps, **options):
    collector = collector_for(env, **options)
    for _ in range(steps):
        collector.take(np.zeros(collector.replay.num_envs, np.int32))
    return collector.replay


@pytest.mark.parametrize(
    ("terminated", "truncated", "bootstrap", "target"),
    [(False, True, True, 10.9), (True, False, True, 1), (True, True, True, 1), (False, True, False, 1)],
)
@pytest.mark.parametrize("n_step", [1, 3])
def test_the_target_at_an_episodes_end(terminated, truncated, bootstrap, target, n_step):
    batch = filled(Counter(1, terminated, truncated), 3, bootstrap=bootstrap).transitions(np.arange(3), 0.99, n_step)
    np.testing.assert_allclose(batch.returns + batch.discounts * 10 * batch.next_inputs[:, 0], target, rtol=1e-6)


def test_the_replay_holds_each_episodes_true_last_observation():
    batch = filled(VecFrameStack(DummyVecEnv([Counter]), 2), 4).transitions(np.arange(4), 1)
    assert batch.inputs.tolist() == [[0, 0], [0, 1], [1, 2], [0, 0]]
    assert batch.next_inputs.tolist() == [[0, 1], [1, 2], [2, 3], [0, 1]]


def test_the_replay_holds_the_mask_of_the_true_next_observation():
    masks = []

    class Noting(Masked):
        def step(self, action):
            result = super().step(action)
            masks.append(self.masks[0].astype(bool))
            return result

    collector = collector_for(Noting(terminated=False), masks=True)
    for _ in range(20):
        collector.take(collector.allowed.argmax(-1))
    assert np.array_equal(collector.replay.table["next_allowed"][:20], masks)


def test_a_nan_never_reaches_the_replay():
    with pytest.raises(NonFiniteError, match="reward of env 0 is nan at its step 7"):
        filled(Spoiled("reward", np.nan, 7), 9)


@pytest.mark.parametrize(
    ("envs", "train_freq", "expected"),
    [(1, 4, [0, 0, 2, 2, 2, 2]), (4, 1, [0, 0, 8, 8, 8, 8]), (3, 4, [0, 4, 2, 4]), (6, 4, [0, 4, 2, 4])],
)
def test_gradient_steps_follow_the_env_steps_whatever_the_number_of_envs(envs, train_freq, expected):
    collector, run, due = (
        collector_for(DummyVecEnv([Counter] * envs)),
        SimpleNamespace(communicator=Communicator(), steps=0, asked_steps=24),
        [],
    )
    pace = Pace(run, collector.replay, train_freq, gradient_steps=2, learning_starts=8)
    while run.steps < 24:
        run.steps += pace.steps_on_this_rank
        for _ in range(pace.vector_steps):
            collector.take(np.zeros(envs, np.int32))
        due.append(sum(pace.gradient_steps_due(batch_size=2**23)))
    assert due == expected


@pytest.mark.parametrize("learn", [sac.learn, td3.learn])
@pytest.mark.parametrize(
    ("space", "keywords", "message"),
    [
        (UNIT, {"buffer_size": 10**13}, r"would take [\d,.]+ GB, .* Set buffer_size to less than"),
        (spaces.Box(-1, np.inf, (1,)), {}, "needs finite action bounds"),
        (UNIT, {"network": "lstm"}, "can't train a recurrent network"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(learn, space, keywords, message):
    env = Counter(action_space=space)
    with pytest.raises(UsageError, match=message):
        learn(env=env, total_timesteps=10, **keywords)
    assert env.actions == []


@pytest.mark.parametrize("learn", [sac.learn, td3.learn])
def test_actions_are_stretched_to_bounds_that_are_not_centred(learn):
    env = Counter(action_space=spaces.Box(np.float32([0, -1]), np.float32([10, 3])))
    with pytest.warns(UserWarning, match="before it learns anything"):
        model = learn(env=env, total_timesteps=300, learning_starts=300, num_hidden=4, seed=0)
    np.testing.assert_allclose([np.min(env.actions, 0), np.max(env.actions, 0)], [[0, -1], [10, 3]], atol=0.2)
    head = model._actor_network.layers[-1]
    for output, action in ((-50, [0, -1]), (0, [5, 1]), (50, [10, 3])):
        head.bias.assign(np.full(head.units, output))
        assert model.predict(np.zeros(1))[0].tolist() == action


def test_a_loaded_policy_fills_the_replay_itself():
    env, settings = Counter(action_space=UNIT), {"num_hidden": 4, "action_noise": 0, "learning_starts": 9}
    model = td3.learn(env=env, total_timesteps=0, **settings)
    model.save("model")
    td3.learn(env=env, total_timesteps=10, load_path="model", **settings)
    np.testing.assert_allclose(env.actions[:3], model.predict(np.float32([[0], [1], [2]]))[0], atol=1e-6)


def functional():
    inputs = keras.Input((1,))
    return keras.Model(inputs, keras.layers.Dense(3)(inputs))


@pytest.mark.parametrize(
    ("make", "space"),
    [
        (lambda: keras.Sequential([keras.layers.Dense(3)]), UNIT),
        (functional, UNIT),
        (lambda: keras.Sequential([keras.layers.Conv2D(1, 3)]), spaces.Box(0, 1, (4, 4, 1))),
    ],
)
def test_a_keras_model_serves_the_actor_and_the_critics(make, space):
    model = sac.learn(network=make(), env=Noise(space, UNIT), total_timesteps=4, learning_starts=2, batch_size=2)
    assert np.isfinite(model.value(space.sample())).all()


def test_a_function_that_reuses_its_layers_is_refused():
    dense = keras.layers.Dense(3)
    with pytest.raises(UsageError, match="same weights each time"):
        deepq.learn(Counter(), lambda x: dense(x), total_timesteps=0)
