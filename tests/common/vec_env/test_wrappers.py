"""VecFrameStack, VecNormalize, VecMonitor and VecExtractDictObs."""

import functools
import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines import UsageError
from baselines.common.vec_env import DummyVecEnv, VecExtractDictObs, VecFrameStack, VecMonitor, VecNormalize
from tests.common.vec_env.envs import Counter, Sampler, Scripted, assert_same

NESTED = spaces.Dict(
    body=spaces.Tuple([spaces.Box(-9, 9, (2,)), spaces.Discrete(3, start=1)]),
    eye=spaces.Box(0, 255, (2, 2, 3), np.uint8),
    flags=spaces.MultiBinary(2),
    scalar=spaces.Box(0, 1, ()),
)


def samplers(space, *lengths):
    return DummyVecEnv([functools.partial(Sampler, space, length) for length in lengths])


def test_frames_stay_whole_and_returned_arrays_never_change():
    space = spaces.Box(np.array([-1, -2, -3]), np.array([7, 8, 9]), dtype=np.int64)
    venv = VecFrameStack(DummyVecEnv([lambda: Scripted(space, [[1, 2, 3], [4, 5, 6], [7, 8, 9]])]), 2)
    first, second = venv.reset(), venv.step([0])[0]
    venv.reset()
    assert (first.tolist(), second.tolist()) == ([[0, 0, 0, 1, 2, 3]], [[1, 2, 3, 4, 5, 6]])
    assert venv.observation_space.low.tolist() == [-1, -2, -3, -1, -2, -3]
    assert venv.observation_space.high.tolist() == [7, 8, 9, 7, 8, 9]


@pytest.mark.parametrize("nstack", [1, 2, 4])
@pytest.mark.parametrize("shape", [(1,), (2, 3), (3, 2, 3)])
def test_stacks_match_a_list_of_frames(shape, nstack):
    space = spaces.Box(0, 255, shape, np.uint8)
    plain, stacked = samplers(space, 1, 3, 7), VecFrameStack(samplers(space, 1, 3, 7), nstack)

    def join(frames):
        return np.concatenate(([np.zeros(shape, np.uint8)] * nstack + frames)[-nstack:], axis=-1)

    episodes = [[frame] for frame in plain.reset(seed=0)]
    stacked.reset(seed=0)
    for _ in range(15):
        (frames, _, dones, infos), (obs, _, _, stacked_infos) = plain.step([0] * 3), stacked.step([0] * 3)
        for index in np.flatnonzero(dones):
            last = join([*episodes[index], infos[index]["terminal_observation"]])
            assert_same(stacked_infos[index]["terminal_observation"], last)
            episodes[index] = []
        episodes = [[*episode, frame] for episode, frame in zip(episodes, frames, strict=True)]
        assert_same(obs, np.array([join(episode) for episode in episodes]))


def test_each_part_of_a_nested_observation_is_stacked():
    plain, stacked = samplers(NESTED, 1), VecFrameStack(samplers(NESTED, 1), 2)
    first, obs = plain.reset(seed=0), stacked.reset(seed=0)
    assert obs["body"][1].tolist() == [[1, first["body"][1][0]]]
    last, last_stack = (venv.step([0])[3][0]["terminal_observation"] for venv in (plain, stacked))
    assert_same(last_stack["eye"], np.concatenate([first["eye"][0], last["eye"]], axis=-1))
    assert last_stack["scalar"].tolist() == [first["scalar"][0], last["scalar"]]
    assert stacked.observation_space.contains(last_stack)


def test_the_recipe_records_one_stack():
    venv = DummyVecEnv([lambda: gymnasium.make("CartPole-v1")])
    assert VecMonitor(VecFrameStack(venv, 3))._recipe().frame_stack == 3
    assert VecFrameStack(VecFrameStack(venv, 3), 2)._recipe() is None


def test_what_cannot_be_stacked_is_refused():
    with pytest.raises(UsageError, match="nstack"):
        VecFrameStack(DummyVecEnv([Counter]), 0)
    with pytest.raises(UsageError, match="can't be stacked"):
        VecFrameStack(samplers(spaces.Text(3), 1), 2)


def test_normalisation_updates_first_and_restarts_the_return():
    venv = VecNormalize(DummyVecEnv([Counter]), gamma=0.5, cliprew=5)
    venv.reset()
    observations, returns = [0, 1, 2, 0, 1], [1, 2.5, 4.25, 1]
    for step, reward in enumerate([1, 2, 3, 1], 1):
        obs, rewards, _, _ = venv.step([0])
        seen = observations[: step + 1]
        assert obs[0, 0] == pytest.approx((seen[-1] - np.mean(seen)) / np.std(seen), rel=1e-5)
        assert rewards[0] == pytest.approx(reward / max(np.std(returns[:step]), min(step, 3) / 5), rel=1e-5)
    assert venv.ret.tolist() == [1]


def test_normalisation_clips_freezes_and_can_be_off():
    venv = VecNormalize(DummyVecEnv([Counter]), ret=False, clipob=1.5)
    venv.training = False
    venv.reset()
    steps = [venv.step([0]) for _ in range(2)]
    assert [(obs.item(), rewards.item()) for obs, rewards, _, _ in steps] == [(1, 1), (1.5, 2)]
    assert venv.ob_rms.count < 1e-4
    venv = VecNormalize(DummyVecEnv([Counter]), ob=False)
    venv.reset()
    assert venv.step([0])[0].item() == 1


def test_a_number_that_never_varied_stays_at_0():
    venv = VecNormalize(
        samplers(spaces.Box(np.array([7.1, 0]), np.array([7.1, 1e-6]), dtype=np.float64), *[99] * 8), epsilon=1e-20
    )
    venv.reset(seed=0)
    constant, tiny = venv.normalize_obs(np.array([8, 2e-6]))
    assert constant == pytest.approx(0) and 2 < tiny < 10


def test_only_the_vectors_of_a_nested_observation_are_normalised():
    plain, normalized = samplers(NESTED, *[1] * 50), VecNormalize(samplers(NESTED, *[1] * 50))
    raw, obs = plain.reset(seed=0), normalized.reset(seed=0)
    vectors = raw["body"][0]
    np.testing.assert_allclose(obs["body"][0], (vectors - vectors.mean(0)) / vectors.std(0), atol=1e-4)
    assert_same((obs["eye"], obs["body"][1]), (raw["eye"], raw["body"][1]))
    last, normalized_last = (venv.step([0] * 50)[3][0]["terminal_observation"] for venv in (plain, normalized))
    assert_same(normalized_last, normalized.normalize_obs(last))


def test_the_monitor_reports_and_writes_each_episode(tmp_path):
    venv = DummyVecEnv([lambda: Counter(2), lambda: Counter(3)])
    with VecMonitor(venv, tmp_path / "run", keep_buf=2, info_keywords=("steps",)) as monitor:
        monitor.reset()
        monitor.step([0, 0])
        monitor.reset()  # the episodes that this cuts short don't count
        infos = [monitor.step([0, 0])[3] for _ in range(4)]
    assert [[info.get("episode", {}).get("r") for info in step] for step in infos] == [
        [None, None],
        [3, None],
        [None, 6],
        [3, None],
    ]
    assert (list(monitor.epret_buf), list(monitor.eplen_buf)) == ([6, 3], [3, 2])
    header, columns, *rows = (tmp_path / "run.monitor.csv").read_text().splitlines()
    assert "t_start" in json.loads(header[1:]) and columns == "r,l,t,steps"
    assert np.loadtxt(rows, delimiter=",")[:, [0, 1, 3]].tolist() == [[3, 2, 3], [6, 3, 4], [3, 2, 5]]


@pytest.mark.parametrize("key", ["eye", "body"])
def test_a_part_is_extracted_from_terminal_observations_too(key):
    plain, extracted = samplers(NESTED, 1, 2), VecExtractDictObs(samplers(NESTED, 1, 2), key)
    assert extracted.observation_space == NESTED[key]
    assert_same(extracted.reset(seed=0), plain.reset(seed=0)[key])
    (whole, _, _, whole_infos), (part, _, _, infos) = plain.step([0, 0]), extracted.step([0, 0])
    assert_same(part, whole[key])
    assert_same(infos[0]["terminal_observation"], whole_infos[0]["terminal_observation"][key])


def test_a_part_that_is_not_there_is_refused():
    with pytest.raises(UsageError, match="Did you mean eye"):
        VecExtractDictObs(samplers(NESTED, 1), "eyes")
    with pytest.raises(UsageError, match="not a Dict"):
        VecExtractDictObs(DummyVecEnv([Counter]), "eye")
