import numpy as np
import pytest
from gymnasium import spaces

from baselines import NonFiniteError, UsageError, deepq, kit, sac, td3
from baselines._entrance.adapting import as_vec_env
from baselines.common.vec_env import DummyVecEnv, VecFrameStack
from baselines.kit import keras
from tests import toy
from tests.envs import Counter, Masked, Noise, Spoiled

UNIT = spaces.Box(-1, 1, (1,))


def collector_for(env, bootstrap=True, masks=False):
    """A collector that has begun, and an empty replay for its steps."""
    venv = as_vec_env(env)
    spec = kit.EnvSpec.of(venv, masks)
    collector = kit.Collector(venv, spec, bootstrap_time_limits=bootstrap, keeps_raw=True)
    extras = {"next_mask": kit.Column((spec.action_space.n,), bool)} if masks else None
    scales = collector.raw and collector.raw.scales
    replay = kit.Replay(100, venv.num_envs, kit.ObsLayout.of(spec), kit.Column((), np.int32), extras, scales=scales)
    collector.begin(venv.reset(seed=0))
    return collector, replay


def first_actions(obs):
    return np.zeros(len(obs), np.int32)


def filled(env, steps, **options):
    collector, replay = collector_for(env, **options)
    replay.extend(collector.steps(first_actions, steps))
    return replay


@pytest.mark.parametrize(
    ("terminated", "truncated", "bootstrap", "target"),
    [(False, True, True, 10.9), (True, False, True, 1), (True, True, True, 1), (False, True, False, 1)],
)
@pytest.mark.parametrize("n_step", [1, 3])
def test_the_target_at_an_episodes_end(terminated, truncated, bootstrap, target, n_step):
    batch = filled(Counter(1, terminated, truncated), 3, bootstrap=bootstrap).transitions(np.arange(3), 0.99, n_step)
    np.testing.assert_allclose(batch.returns + batch.discounts * 10 * batch.next_obs[:, 0], target, rtol=1e-6)


def test_the_replay_holds_each_episodes_true_last_observation():
    batch = filled(VecFrameStack(DummyVecEnv([Counter]), 2), 4).transitions(np.arange(4), 1)
    assert batch.obs.tolist() == [[0, 0], [0, 1], [1, 2], [0, 0]]
    assert batch.next_obs.tolist() == [[0, 1], [1, 2], [2, 3], [0, 1]]


def test_the_replay_holds_the_mask_of_the_true_next_observation():
    masks = []

    class Noting(Masked):
        def step(self, action):
            result = super().step(action)
            masks.append(self.masks[0].astype(bool))
            return result

    collector, replay = collector_for(Noting(terminated=False), masks=True)
    replay.extend(collector.steps(lambda _: collector.mask.argmax(-1), 20))
    assert np.array_equal(replay.table["next_mask"][:20], masks)


def test_a_nan_never_reaches_the_replay():
    with pytest.raises(NonFiniteError, match="reward of env 0 is nan at its step 7"):
        filled(Spoiled("reward", np.nan, 7), 9)


@pytest.mark.parametrize(
    ("envs", "train_freq", "expected"),
    [(1, 4, [0, 0, 2, 2, 2, 2]), (4, 1, [0, 0, 8, 8, 8, 8]), (3, 4, [0, 4, 2, 4]), (6, 4, [0, 4, 2, 4])],
)
def test_gradient_steps_follow_the_env_steps_whatever_the_number_of_envs(envs, train_freq, expected):
    collector, replay = collector_for(DummyVecEnv([Counter] * envs))
    due = []

    @kit.algorithm("paced", toy.Agent)
    def learn(*, env, total_timesteps):
        run = kit.current_run()
        run.build()
        pace = kit.Pace(run, replay, train_freq, gradient_steps=2, learning_starts=8)
        for _ in run.updates(pace.steps):
            replay.extend(collector.steps(first_actions, pace.vector_steps))
            due.append(sum(pace.gradient_steps_due(batch_size=2**23)))

    learn(env=Counter(), total_timesteps=24)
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
        model = learn(env=env, total_timesteps=300, learning_starts=300, num_hidden=4, seed=0, preset=False)
    np.testing.assert_allclose([np.min(env.actions, 0), np.max(env.actions, 0)], [[0, -1], [10, 3]], atol=0.2)
    head = model.agent.actor.layers[-1]
    for output, action in ((-50, [0, -1]), (0, [5, 1]), (50, [10, 3])):
        head.bias.assign(np.full(head.units, output))
        assert model.predict(np.zeros(1))[0].tolist() == action


def test_a_loaded_policy_fills_the_replay_itself():
    env, settings = (
        Counter(action_space=UNIT),
        {"preset": False, "num_hidden": 4, "action_noise": 0, "learning_starts": 9},
    )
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
