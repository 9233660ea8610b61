"""Observations that differ from their space, slips in the protocol, and the other forms in which one env comes."""

import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec

import baselines
from baselines import UsageError, run
from baselines._entrance.adapting import as_vec_env
from baselines._training.env_keeper import EnvKeeper
from baselines.common.vec_env import (
    DummyVecEnv,
    ShmemVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
)
from tests import toy
from tests.contract.subjects import learn
from tests.envs import Counter, OldCounter
from tests.support import episodes_in, flat_weights

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")
IMAGE = spaces.Box(0, 255, (4, 6, 3), np.uint8)
PAIR = spaces.Dict(a=spaces.Box(0, 9, (2, 3)), b=spaces.Discrete(3))


class Shows(Counter):
    """Shows `values` in turn, whatever its space says."""

    def __init__(self, space, *values):
        super().__init__()
        self.observation_space, self.values = space, values

    def observe(self):
        return self.values[min(self.count, len(self.values) - 1)]


def made(entry_point):
    return gymnasium.make(EnvSpec("Made-v0", entry_point, max_episode_steps=9))


def play(env, steps=3):
    with as_vec_env(env) as venv:
        venv.reset(seed=1)
        return [venv.step(np.zeros(venv.num_envs, int)) for _ in range(steps)]


MISFITS = {
    "other axes": (IMAGE, [np.zeros((3, 4, 6), np.uint8)], r"shape \(3, 4, 6\), but its space is Box\[4, 6, 3\]"),
    "flat": (IMAGE, [np.zeros(72, np.uint8)], r"shape \(72,\)"),
    "only at a step": (IMAGE, [IMAGE.low, np.zeros((6, 4, 3), np.uint8)], r"shape \(6, 4, 3\)"),
    "fractions for bytes": (IMAGE, [np.zeros(IMAGE.shape)] * 2 + [np.full(IMAGE.shape, 0.5)], "holds 0.5.*uint8"),
    "too large for bytes": (IMAGE, [np.full(IMAGE.shape, 300)], "holds 300"),
    "a fraction for a category": (spaces.Discrete(3), [1.5], "holds 1.5"),
    "nothing": (spaces.Box(0, 1, (1,)), [[None]], "no array of numbers"),
    "a part": (PAIR, [{"a": np.zeros((3, 2)), "b": 0}], r"observation\['a'\] of Shows has the shape \(3, 2\)"),
    "a missing key": (PAIR, [{"a": np.zeros((2, 3))}], "lacks the key 'b'"),
    "a part too many": (spaces.Tuple([spaces.Discrete(2)] * 2), [(0, 0, 0)], "has 3 parts"),
}


@pytest.mark.parametrize("make", [lambda make: make(), made], ids=["bare", "made"])
@pytest.mark.parametrize(("space", "values", "message"), MISFITS.values(), ids=MISFITS)
def test_an_observation_that_would_change_its_meaning_is_refused(make, space, values, message):
    with pytest.raises(UsageError, match=message):
        play(make(lambda: Shows(space, *values)))


class Transposing(VecEnvWrapper):
    def reset(self):
        return self.venv.reset().transpose(0, 3, 1, 2)


def turned():
    return Shows(IMAGE, np.zeros((3, 4, 6), np.uint8))


@pytest.mark.parametrize(
    "use",
    [
        lambda: learn("ppo2", None, turned()),
        lambda: learn("deepq", None, turned()),
        lambda: play(SubprocVecEnv([turned], context="fork")),
        lambda: play(gymnasium.vector.SyncVectorEnv([turned])),
        lambda: play(Transposing(DummyVecEnv([lambda: Shows(IMAGE, IMAGE.low)]))),
        lambda: VecFrameStack(DummyVecEnv([turned]), 2).reset(),
        lambda: VecNormalize(DummyVecEnv([turned])).reset(),
    ],
    ids=["ppo2", "deepq", "workers", "gymnasium", "own wrapper", "VecFrameStack", "VecNormalize"],
)
def test_other_axes_are_refused_on_every_way_in(use):
    with pytest.raises(UsageError, match="3, 4, 6"):
        use()


@pytest.mark.parametrize(
    ("space", "value", "expected"),
    [
        (spaces.Box(0, 9, (2,)), [1, 2], [1, 2]),
        (spaces.Box(0, 9, (2,)), np.array([1, 20.0]), [1, 20]),
        (spaces.Box(0, 9, (1,)), 2.0, [2]),
        (spaces.Box(0, 9, (4,)), [[1, 2], [3, 4]], [1, 2, 3, 4]),
        (spaces.Box(0, 9, (1, 2, 1), np.uint8), np.array([1.0, 2.0]), [[[1], [2]]]),
        (spaces.Discrete(3), np.array([2]), 2),
    ],
)
def test_a_harmless_form_arrives_as_its_space_declares(space, value, expected):
    obs, _, _, infos = play(Shows(space, value))[-1]
    assert (obs.tolist(), obs.dtype) == ([expected], space.dtype)
    assert np.asarray(infos[0]["terminal_observation"]).tolist() == expected


def slipping(reset=lambda obs, info: (obs, info), step=lambda *result: result):
    class Slipping(Counter):
        def reset(self, *, seed=None, options=None):
            return reset(*super().reset(seed=seed))

        def step(self, action):
            return step(*super().step(action))

    return Slipping


class WithoutOptions(Counter):
    def reset(self, seed=None):
        return super().reset(seed=seed)


class WithoutKeywords(Counter):
    def reset(self):
        return super().reset()[0]


SLIPS = {
    "a reward in an array": slipping(step=lambda obs, reward, *rest: (obs, np.array([reward]), *rest)),
    "flags in arrays": slipping(step=lambda obs, pay, end, cut, info: (obs, pay, np.array([end]), [cut], info)),
    "reset without info": slipping(reset=lambda obs, info: obs),
    "four values": slipping(step=lambda obs, reward, ended, _, info: (obs, reward, ended, info)),
    "info=None": slipping(lambda obs, _: (obs, None), lambda *result: (*result[:4], None)),
    "no options": WithoutOptions,
    "no keywords": WithoutKeywords,
}
WAYS_IN = {
    "bare": lambda make: make(),
    "made": made,
    "wrapped": lambda make: wrappers.RecordEpisodeStatistics(wrappers.TransformReward(make(), lambda reward: reward)),
    "in a VecEnv": lambda make: DummyVecEnv([make] * 2),
    "in Gymnasium's": lambda make: gymnasium.vector.VectorWrapper(gymnasium.vector.SyncVectorEnv([make])),
}


@pytest.mark.parametrize("way_in", WAYS_IN.values(), ids=WAYS_IN)
@pytest.mark.parametrize("make", SLIPS.values(), ids=SLIPS)
def test_a_slip_with_a_plain_meaning_changes_nothing(make, way_in):
    for (obs, rewards, dones, infos), twin in zip(play(way_in(make), 7), play(way_in(Counter), 7), strict=True):
        np.testing.assert_equal((obs, rewards, dones, rewards.shape), (*twin[:3], twin[1].shape))
        assert infos[0].keys() == twin[3][0].keys()
        if "episode" in infos[0]:
            assert (infos[0]["episode"]["r"], infos[0]["episode"]["l"], infos[0]["TimeLimit.truncated"]) == (
                3,
                3,
                False,
            )


@pytest.mark.parametrize("way_in", ["bare", "made", "in a VecEnv"])
@pytest.mark.parametrize("make", [Counter, SLIPS["four values"], SLIPS["reset without info"]])
def test_an_env_with_a_slip_resumes_exactly(make, way_in):
    first, second = (as_vec_env(WAYS_IN[way_in](make)) for _ in range(2))
    keeper, actions = EnvKeeper(first), np.zeros(first.num_envs, int)
    keeper.start(0)
    for _ in range(4):
        first.step(actions)
    outcome = EnvKeeper(second).set_state(keeper.get_state())
    assert (outcome.can_go_on, outcome.lost, second.step(actions)[0][0]) == (True, [], [2])


def test_the_command_line_trains_an_env_with_every_slip(monkeypatch):
    env = slipping(lambda obs, _: obs, lambda obs, reward, ended, *_: (obs.tolist(), np.array([reward]), ended, None))
    monkeypatch.setitem(gymnasium.registry, "Slips-v0", EnvSpec("Slips-v0", env, max_episode_steps=9))
    run.main(
        [f"--alg={toy.ALG}", "--env=Slips-v0", "--num_env=1", "--nsteps=6", "--num_timesteps=12", "--log_path=run"]
    )
    assert episodes_in("run") == {"0.0.monitor.csv": [(3, 3)] * 4}


@pytest.mark.parametrize("way_in", ["bare", "made", "in a VecEnv"])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (slipping(step=lambda obs, _, *rest: (obs, np.ones(2), *rest)), r"reward of Slipping is array\(\[1., 1.\]\)"),
        (slipping(step=lambda obs, _, *rest: (obs, None, *rest)), "reward of Slipping is None"),
        (slipping(step=lambda *result: result[:3]), "step of Slipping returned 3 values"),
        (slipping(step=lambda *result: result[:4]), "returned False last"),
        (slipping(reset=lambda *_: None), "reset of Slipping returned None"),
    ],
)
def test_any_other_slip_is_refused_by_name(make, message, way_in):
    with pytest.raises(UsageError, match=message):
        play(WAYS_IN[way_in](make))


@pytest.mark.parametrize("way_in", ["bare", "made", "in a VecEnv"])
def test_a_slip_may_first_come_at_an_episodes_end(way_in):
    env = slipping(step=lambda obs, pay, end, cut, info: (obs, [pay] if end else pay, end, cut, None if end else info))
    _, rewards, _, infos = play(WAYS_IN[way_in](env))[-1]
    assert (rewards.ndim, rewards[0], infos[0]["episode"]["r"]) == (1, 1, 3)


def test_a_bare_env_keeps_its_own_protocol():
    env = SLIPS["four values"]()
    play(env)
    assert len(env.step(0)) == 4


def test_an_env_without_slips_is_left_as_it_was_and_not_checked_again():
    env = made(Counter)
    venv = as_vec_env(env)
    venv.reset()
    venv.step([0])
    assert not {"reset", "step"} & vars(env.unwrapped).keys()
    assert not venv._is_checking


def test_attributes_that_are_set_reach_an_env_of_the_old_protocol():
    class OldWrapper:
        def __init__(self, env):
            self.env = self.unwrapped = env

        def __getattr__(self, name):
            return getattr(self.env, name)

    inner = OldCounter()
    inner.gravity, inner._limit = 10, 5
    adapter = DummyVecEnv([lambda: OldWrapper(inner)]).envs[0]
    adapter.gravity, adapter._limit, adapter.wind = 1, 2, 3
    assert (inner.gravity, inner._limit, inner.wind) == (adapter.gravity, adapter._limit, adapter.wind) == (1, 2, 3)


def test_no_context_means_the_default_one():
    assert play(ShmemVecEnv([Counter], context=None))[-1][2].tolist() == [True]


def test_a_function_makes_an_env_that_is_seeded_and_closed():
    class Noting(Counter):
        def reset(self, *, seed=None, options=None):
            notes.append(seed is not None)
            return super().reset(seed=seed)

        def close(self):
            notes.append("closed")

    notes = []
    model = toy.train(None, lambda: Noting(length=99), steps=16, seed=None)
    assert notes == [True, "closed"]
    assert baselines.evaluate(model, functools.partial(Noting, 5), episodes=1).returns.tolist() == [5]
    assert notes.count("closed") == 2
    with pytest.raises(UsageError, match="must take no arguments"):
        as_vec_env(lambda rank: Counter())


def test_a_class_makes_envs_as_a_function_does():
    by_class, by_function = (toy.train(None, env, 16, num_env=2) for env in (Counter, lambda: Counter()))
    np.testing.assert_array_equal(flat_weights(by_class), flat_weights(by_function))
    assert baselines.evaluate(by_class, Counter, episodes=1).returns.tolist() == [3]
    with pytest.raises(UsageError, match="The class that is given as env must take no arguments"):
        as_vec_env(Shows)
    with pytest.raises(UsageError, match="is not an env"):
        as_vec_env(object)
