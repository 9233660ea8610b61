"""The three vector envs are interchangeable."""

import functools
import os

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st

from baselines import UsageError
from baselines.bench import Monitor
from baselines.common.vec_env import (
    AlreadySteppingError,
    DummyVecEnv,
    NotSteppingError,
    ShmemVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)
from baselines.common.vec_env._gymnasium_vector import GymnasiumVecEnv
from tests.common.vec_env.envs import Counter, Sampler, Scripted, assert_same

# Forks start in milliseconds. The tests of workers cover the other contexts.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
Subproc = functools.partial(SubprocVecEnv, context="fork")
Shmem = functools.partial(ShmemVecEnv, context="fork")
KINDS = {"dummy": DummyVecEnv, "subproc": functools.partial(Subproc, in_series=2)}
each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)

DTYPES = [np.float16, np.float32, np.float64, np.int8, np.int32, np.int64, np.uint8, np.uint16, np.uint64, np.bool_]
CATEGORIES = [spaces.Discrete(3, start=-2), spaces.MultiDiscrete([2, 4]), spaces.MultiBinary(3)]
shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
leaf_spaces = st.one_of(
    st.builds(lambda shape, dtype: spaces.Box(0, 1, shape, dtype), shapes, st.sampled_from(DTYPES)),
    st.builds(spaces.Discrete, st.integers(1, 9), start=st.integers(-2, 2)),
    st.builds(spaces.MultiDiscrete, st.lists(st.integers(1, 4), min_size=1, max_size=3)),
    st.builds(spaces.MultiBinary, st.integers(1, 3)),
)
any_space = st.recursive(
    leaf_spaces,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), parts, min_size=1).map(spaces.Dict)
    ),
    max_leaves=5,
)


def stream(venv):
    with venv:
        venv.action_space.seed(0)
        seen = [venv.reset(seed=7), list(venv.reset_infos)]
        for _ in range(9):
            actions = [venv.action_space.sample() for _ in range(venv.num_envs)]
            actions = np.array(actions) if isinstance(venv.action_space, spaces.Box) else actions
            seen += [venv.step(actions), list(venv.reset_infos)]
    return seen


@settings(derandomize=True, deadline=None, max_examples=8, database=None)
@given(any_space, any_space, st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(1, 3))
@example(spaces.Dict(words=spaces.Text(4), x=spaces.Box(0, 1)), spaces.Text(3), [1, 2, 3], 2)
@example(spaces.Tuple([spaces.Box(0, 99, (3,), dtype) for dtype in DTYPES[:-1]]), spaces.Box(0, 1), [2, 3], 1)
@example(spaces.Dict(a=spaces.Tuple(CATEGORIES), b=spaces.Box(0, 1, (), np.bool_)), spaces.Tuple(CATEGORIES), [4, 1], 1)
def test_streams_are_identical(space, action_space, lengths, in_series):
    env_fns = [functools.partial(Sampler, space, length, action_space) for length in lengths]
    in_workers = Shmem(env_fns) if in_series == 1 else Subproc(env_fns, in_series=in_series)
    assert_same(stream(in_workers), stream(DummyVecEnv(env_fns)))


@pytest.mark.parametrize("dtype, value", [(np.float64, 1 + 2**-50), (np.int64, 2**62 + 1)])
def test_shared_memory_keeps_every_bit_of_wide_dtypes(dtype, value):
    script = [np.array([x], dtype) for x in (0, value, 0)]
    with Shmem([lambda: Scripted(spaces.Box(0, 2**62 + 9, (1,), dtype), script)] * 2) as venv:
        venv.reset()
        assert venv._batch is not None
        assert_same(venv.step([0, 0])[0], np.array([[value], [value]], dtype))


@each_kind
def test_observations_of_an_undeclared_shape_pass_as_they_are(kind):
    with kind([lambda: Scripted(spaces.Box(0, 9, (3,)), [[1], [2], [3]])] * 3) as venv:
        venv.reset()
        assert venv.step([0] * 3)[0].tolist() == [[2]] * 3


def third_step(venv):
    venv.reset()
    return [venv.step([0] * venv.num_envs) for _ in range(3)][-1]


@each_kind
def test_the_last_observation_of_an_episode_is_in_the_info(kind):
    with kind([Counter] * 3) as venv:
        obs, _, dones, infos = third_step(venv)
        assert obs.tolist() == [[0]] * 3 and dones.all()
        assert [(info["terminal_observation"].tolist(), info["TimeLimit.truncated"]) for info in infos] == [
            ([3], False)
        ] * 3

        obs, _, _, infos = third_step(VecFrameStack(venv, 2))
        assert (obs[2].tolist(), infos[2]["terminal_observation"].tolist()) == ([0, 0], [2, 3])

        obs, _, _, infos = third_step(VecNormalize(venv))
        seen = np.array([0, 1, 2, 0])
        np.testing.assert_allclose(obs[2], [(0 - seen.mean()) / seen.std()], rtol=1e-3)
        np.testing.assert_allclose(infos[2]["terminal_observation"], [(3 - seen.mean()) / seen.std()], rtol=1e-3)


@each_kind
def test_steps_out_of_turn_and_wrong_batches_are_refused(kind):
    with kind([Counter] * 3) as venv:
        venv.reset()
        with pytest.raises(NotSteppingError):
            venv.step_wait()
        with pytest.raises(ValueError, match="2 actions for 3 envs"):
            venv.step([0, 0])
        venv.step_async([0] * 3)
        with pytest.raises(AlreadySteppingError):
            venv.step_async([0] * 3)
        assert venv.reset().tolist() == [[0]] * 3
        assert venv.step([0] * 3)[0].tolist() == [[1]] * 3


@each_kind
def test_one_env_takes_a_bare_action(kind):
    with kind([lambda: Sampler(spaces.Discrete(2), 9, spaces.Box(0, 9, (2,)))]) as venv:
        venv.reset()
        assert venv.step(np.array([1.0, 2.0]))[3][0]["action"].tolist() == [1, 2]


@each_kind
def test_bad_env_functions_are_refused(kind):
    for env_fns in ([], Counter, [Counter()]):
        with pytest.raises(UsageError, match="list of functions"):
            kind(env_fns)
    with pytest.raises(UsageError, match="different spaces"):
        kind([Counter, Counter, lambda: gymnasium.make("CartPole-v1")])
    with pytest.raises(UsageError, match="same env object"):
        DummyVecEnv([lambda env=Counter(): env] * 2)  # noqa: B008


def test_envs_that_were_made_are_closed_when_a_later_one_fails(tmp_path):
    with pytest.raises(ZeroDivisionError):
        DummyVecEnv([lambda: Counter(close_log=tmp_path / "closed"), lambda: 1 / 0])
    assert (tmp_path / "closed").read_text().split() == [str(os.getpid())]


def test_declared_spaces_are_reported_and_must_fit():
    space = spaces.Box(0, 3, (1,), np.float64)
    with Shmem([Counter], (space, Counter.action_space)) as venv:
        assert venv.observation_space == space
        assert venv.reset().dtype == venv.step([0])[0].dtype == np.float64
    with pytest.raises(UsageError, match=r"Box\[2\] where the envs have Box\[1\]"):
        Subproc([Counter], (spaces.Box(0, 1, (2,)), Counter.action_space))


def gymnasium_sync(env_fns):
    return GymnasiumVecEnv(gymnasium.vector.SyncVectorEnv(env_fns))


@pytest.mark.parametrize("kind", [*KINDS.values(), gymnasium_sync], ids=[*KINDS, "gymnasium"])
def test_attributes_and_methods_are_reached_through_wrappers(kind):
    with VecMonitor(kind([lambda n=n: Monitor(Counter(n), None) for n in (4, 5, 6)])) as venv:
        assert venv.get_attr("length") == [4, 5, 6]
        assert venv.get_attr("length", [2, 0, -1]) == [6, 4, 6]
        assert venv.env_method("run", int, "11", base=2, indices=1) == [3]
        venv.set_attr("length", 1, indices=[2])
        venv.reset()
        assert venv.step(np.zeros(3, int))[2].tolist() == [False, False, True]
        with pytest.raises(AttributeError, match="'lenght'"):
            venv.get_attr("lenght")
        with pytest.raises(UsageError, match="from 0 to 2"):
            venv.get_attr("length", 3)
        assert venv.env_method("get_episode_lengths") == [[], [], [1]]


def test_attributes_of_gymnasiums_workers():
    with GymnasiumVecEnv(gymnasium.vector.AsyncVectorEnv([Counter] * 2, context="fork")) as venv:
        venv.set_attr("length", 8)
        with pytest.raises(AttributeError):
            venv.get_attr("lenght")
        with pytest.raises(UsageError, match="Leave out indices"):
            venv.set_attr("length", 1, 0)
        assert (venv.get_attr("length", 1), venv.env_method("run", abs, -2)) == ([8], [2, 2])


def test_set_attr_reaches_an_env_of_the_old_protocol():
    class Old:
        observation_space = action_space = spaces.Discrete(9)
        first = 1
        step = None

        def reset(self):
            return self.first

    venv = DummyVecEnv([Old])
    venv.set_attr("first", 5)
    assert venv.reset().tolist() == [5]


@each_kind
def test_render_tiles_the_pictures_in_order(kind):
    with kind([lambda: Counter(render_mode="rgb_array")] * 3) as venv:
        for index in range(3):
            venv.set_attr("steps", index + 1, index)
        picture = VecMonitor(venv).render("rgb_array")
    assert picture.shape == (30, 42, 3)
    assert picture[::15, ::21, 0].tolist() == [[1, 2], [3, 0]]


def test_render_shows_the_picture_in_a_window(monkeypatch):
    pygame = pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with DummyVecEnv([lambda: Counter(render_mode="rgb_array")]) as venv:
        venv.set_attr("steps", 200)
        assert venv.render() is None
        screen = pygame.display.get_surface()
        assert (screen.get_size(), screen.get_at((0, 0))[:3]) == ((21, 15), (200, 200, 200))
    assert pygame.display.get_surface() is None
