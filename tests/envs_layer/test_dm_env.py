import collections
import contextlib
import ctypes.util
import functools
import random
import sys
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError
from baselines.__main__ import main
from baselines._algorithms import find_algorithm
from baselines._entrance.adapting import as_vec_env
from baselines._envs.ids import resolve_id
from baselines._envs.old_protocol import as_gymnasium_env
from baselines._training.env_making import env_type_and_id
from baselines._training.keywords import env_preset, learn_preset
from baselines.common.cmd_util import make_env
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv
from baselines.common.vec_env._episode_record import EpisodeRecord
from tests.support import TINY, episodes_in, flat_weights, run_python, stop_at

dm_env = pytest.importorskip("dm_env")
specs = pytest.importorskip("dm_env.specs")

BALANCE = "dm_control/cartpole-balance-v0"
Pair = collections.namedtuple("Pair", "flag level")


class Walk(dm_env.Environment):
    """Three steps, with the given discounts. It holds actions to its spec, and writes over its observations."""

    def __init__(self, discounts=(1, 1, 0), action_spec=None, reward=1.0, rng=None):
        self.discounts, self.reward, self.actions = discounts, reward, []
        self._action_spec = action_spec or specs.DiscreteArray(2)
        self._rng, self._place = rng or np.random.RandomState(), np.zeros(2)

    def observation_spec(self):
        pair = Pair(specs.Array((), bool), specs.DiscreteArray(4))
        return {
            "place": specs.BoundedArray((2,), float, 0, [1, 2]),
            "more": {"time": specs.Array((), int), "pair": pair},
        }

    def action_spec(self):
        return self._action_spec

    def reset(self):
        self._time = 0
        return dm_env.restart(self._observe())

    def step(self, action):
        self.actions.append(self._action_spec.validate(action))
        self._time += 1
        kind = dm_env.StepType.LAST if self._time == 3 else dm_env.StepType.MID
        return dm_env.TimeStep(kind, self.reward, self.discounts[self._time - 1], self._observe())

    def _observe(self):
        self._place[:] = self._rng.random(), self._time / 2
        return {"place": self._place, "more": {"time": self._time, "pair": Pair(self._time > 0, self._time)}}


def play(env, seed, steps=3):
    return [env.reset(seed=seed)[0], *(env.step(np.zeros(env.action_space.shape))[0] for _ in range(steps))]


def test_nested_specs_become_spaces_that_hold_the_observations():
    env = as_gymnasium_env(Walk())
    assert env.observation_space["place"] == spaces.Box(np.zeros(2), np.array([1, 2]), dtype=float)
    assert env.observation_space["more"]["pair"] == spaces.Tuple([spaces.Box(0, 1, (), bool), spaces.Discrete(4)])
    observations = play(env, seed=0)
    assert all(obs in env.observation_space for obs in observations)
    assert [obs["place"][1] for obs in observations] == [0, 0.5, 1, 1.5]


@pytest.mark.parametrize(
    ("spec", "space"),
    [
        (specs.DiscreteArray(3), spaces.Discrete(3)),
        (specs.BoundedArray((), np.int32, -1, 1), spaces.Discrete(3, start=-1)),
        (specs.BoundedArray((2,), np.uint8, 1, [2, 255]), spaces.MultiDiscrete([2, 255], start=[1, 1])),
        (specs.Array((2,), bool), spaces.MultiDiscrete([2, 2])),
        (specs.BoundedArray((), np.float32, -1, 2), spaces.Box(-1, 2, ())),
        (specs.Array((1, 2), np.float64), spaces.Box(-np.inf, np.inf, (1, 2), np.float64)),
    ],
)
def test_actions_reach_the_env_as_its_spec_wants_them(spec, space):
    inner = Walk(action_spec=spec)
    env = as_vec_env(inner)
    assert env.action_space == space
    space.seed(0)
    action = space.sample()
    env.reset()
    env.step(np.array([action]))
    np.testing.assert_array_equal(inner.actions, [action])


@pytest.mark.parametrize(("last", "is_time_limit"), [(0, False), (1.0, True), (np.array([0.5], np.float32), True)])
def test_a_last_discount_other_than_zero_is_a_time_limit(last, is_time_limit):
    env = as_vec_env(Walk((1, 1, last)))
    env.reset()
    steps = [env.step(np.zeros(1, int)) for _ in range(3)]
    assert [bool(dones[0]) for _, _, dones, _ in steps] == [False, False, True]
    (info,) = steps[-1][3]
    assert info["TimeLimit.truncated"] == is_time_limit
    assert info["terminal_observation"]["place"][1] == 1.5
    assert (info["episode"]["r"], info["episode"]["l"]) == (3, 3)


def test_a_discount_in_mid_episode_gets_one_warning():
    with pytest.warns(UserWarning, match="Walk gave a discount of 0.9 in the middle") as caught:
        play(as_gymnasium_env(Walk((0.9, 0, 0))), seed=0)
    assert len(caught) == 1


@pytest.mark.parametrize("fault", [{"reward": None}, {"reward": {"a": 1}}, {"reward": [1, 2]}, {"discounts": [None]}])
def test_a_reward_or_discount_that_is_no_number_is_refused(fault):
    with pytest.raises(UsageError, match=r"The (reward|discount) of Walk is .* one value"):
        play(as_gymnasium_env(Walk(**fault)), seed=0)


def test_a_text_spec_and_one_object_for_two_envs_are_refused():
    with pytest.raises(UsageError, match="not an array of numbers"):
        as_vec_env(Walk(action_spec=specs.StringArray(())))
    env = Walk()
    with pytest.raises(UsageError, match="the same env object"):
        DummyVecEnv([lambda: env] * 2)


class WithSeedMethod(Walk):
    def seed(self, seed):
        self._rng = types.SimpleNamespace(random=random.Random(seed).random)  # a generator that can't be found


@pytest.mark.parametrize("make_rng", [np.random.RandomState, np.random.default_rng, random.Random, None])
def test_a_seed_settles_this_episode_and_the_later_ones(make_rng):
    def places(seed):
        env = as_gymnasium_env(Walk(rng=make_rng()) if make_rng else WithSeedMethod())
        return [obs["place"][0] for obs in play(env, seed) + play(env, None)]

    assert places(1) == places(1)
    assert len({*places(1), *places(2)}) == 16


def test_without_a_seed_the_envs_own_generator_is_left_alone():
    obs, _ = as_gymnasium_env(Walk(rng=np.random.RandomState(5))).reset()
    assert obs["place"][0] == np.random.RandomState(5).random()


def test_workers_step_as_this_process_does():
    results = []
    for kind in (DummyVecEnv, functools.partial(SubprocVecEnv, in_series=2)):
        with contextlib.closing(kind([Walk] * 2)) as env:
            results.append((env.reset(seed=3), env.step(np.ones(2, int))[:3]))
    np.testing.assert_equal(*results)


def test_an_env_object_trains_resumes_exactly_and_is_evaluated():
    from tests import toy  # here, so that a worker that imports Walk needs no TensorFlow

    def train(folder, **options):
        options = RunOptions(log_path=folder, resume=True, **options)
        return toy.learn(env=Walk(), total_timesteps=96, seed=0, options=options)

    model = train("whole")
    train("broken", callbacks=[stop_at(32)])
    assert np.array_equal(flat_weights(train("broken")), flat_weights(model))
    assert baselines.evaluate(model, Walk(reward=2), episodes=2).returns.tolist() == [6, 6]
    assert model.predict(Walk().reset().observation)[0] in (0, 1)


@pytest.fixture
def suite():
    pytest.importorskip("dm_control")
    resolve_id(BALANCE)
    return sys.modules["dm_control.suite"]


def test_a_suite_id_gives_the_suites_own_steps_and_ends_at_a_time_limit(suite):
    env = make_env("dm_control/cheetah-run-v0", None, env_kwargs={"task_kwargs": {"time_limit": 0.05}})
    env.reset(seed=0)
    twin = suite.load("cheetah", "run")
    twin.reset()
    twin.physics.data.ptr.qacc_warmstart[:] = env.unwrapped.physics.data.qacc_warmstart
    twin.physics.set_state(env.unwrapped.physics.get_state())
    twin.physics.forward()
    for action in np.random.default_rng(0).uniform(-1, 1, (5, 6)):
        (obs, reward, terminated, truncated, _), step = env.step(action), twin.step(action)
        np.testing.assert_allclose(obs, np.hstack([*step.observation.values()]), atol=1e-6)
        assert reward == pytest.approx(step.reward)
    assert (terminated, truncated) == (False, True)


@pytest.mark.parametrize("task", ["reacher-hard", "finger-turn_easy", "lqr-lqr_2_1"])
def test_a_suite_episode_is_replayed_exactly_in_a_new_env(suite, task):
    env, other = (make_env(f"dm_control/{task}-v0", None) for _ in range(2))
    record = EpisodeRecord(env)
    for seed in (7, None, None):
        record.note_reset(seed)
        env.reset(seed=seed)
    for action in np.random.default_rng(0).uniform(-1, 1, (5, *env.action_space.shape)):
        record.actions.append(action)
        obs = env.step(action)[0]
    assert np.array_equal(EpisodeRecord(other).set_state(record.get_state(obs))[0], obs)


def test_unseeded_suite_envs_differ(suite):
    assert not np.array_equal(*(make_env(BALANCE, None).reset()[0] for _ in range(2)))


def test_the_command_line_trains_on_a_suite_id_and_the_model_makes_its_env_again(suite):
    flags = [f"--{name}={value}" for name, value in TINY.items()]
    short = "--env_kwargs={'task_kwargs': {'time_limit': 0.2}}"
    main(["train", f"--env={BALANCE}", short, "--num_timesteps=64", "--log_path=run", *flags])
    assert [length for _, length in episodes_in("run")["0.0.monitor.csv"]] == [20] * 3
    model = baselines.load("run")
    assert model.make_env().observation_space.shape == (5,)
    assert baselines.evaluate(model, episodes=1).lengths.tolist() == [20]


def test_the_suite_has_its_own_presets_or_else_those_for_mujoco(suite):
    assert env_type_and_id("dm_control/cheetah-run", None) == ("dm_control", "dm_control/cheetah-run-v0")
    td3, ppo2, d4pg = map(find_algorithm, ("td3", "ppo2", "d4pg"))
    assert learn_preset(td3, "dm_control") == learn_preset(td3, "mujoco") != learn_preset(td3, "other")
    assert env_preset(ppo2, "dm_control") == env_preset(ppo2, "mujoco")
    assert learn_preset(d4pg, "dm_control")["v_max"] == 100


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("dm_control/cheeta-run-v0", "Did you mean dm_control/cheetah-run-v0?"),
        ("dm-control/cheetah_run", "Did you mean dm_control/cheetah-run-v0?"),
        ("cheetah-run", "Did you mean dm_control/cheetah-run-v0?"),
        ("dm_control/hopper-backflip-v0", "dm_control/hopper-stand-v0, dm_control/hopper-hop-v0"),
        ("dm_control/zebra-v0", "the domains acrobot, ball_in_cup"),
        ("my-maze-v0", "For an env of your own"),
    ],
)
def test_a_misspelt_task_gets_a_suggestion(suite, typed, advice):
    with pytest.raises(UsageError) as caught:
        resolve_id(typed)
    assert advice in str(caught.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "dm_control", None)
    monkeypatch.delitem(gymnasium.registry, BALANCE, raising=False)
    with pytest.raises(UsageError, match=r'pip install "\.\[dm-control\]"'):
        resolve_id(BALANCE)


DRAW = f"""
import os
for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM"):
    os.environ.pop(name, None)
from baselines import UsageError
from baselines.common.cmd_util import make_env
env = make_env("{BALANCE}", None, env_kwargs=dict(render_mode="rgb_array", render_kwargs=dict(height=24, width=32)))
env.reset()
try:
    print(env.render().shape, env.render().std() > 5, env.metadata["render_fps"])
except UsageError as error:
    print(error)
env.close()
"""


@pytest.mark.skipif(sys.platform != "linux" or not ctypes.util.find_library("EGL"), reason="needs EGL")
@pytest.mark.parametrize(
    ("variables", "printed"),
    [({}, "(24, 32, 3) True 100"), ({"MUJOCO_EGL_DEVICE_ID": "99"}, "dm_control can't draw here")],
)
def test_without_a_screen_the_suite_starts_quietly_and_draws_if_egl_works(suite, variables, printed):
    result = run_python("-c", DRAW, **variables)
    assert result.stdout.startswith(printed)
    assert result.stderr == ""
