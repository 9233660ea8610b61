"""Every algorithm trains on each space that has a meaning for it, and refuses the others by name."""

import enum

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError
from baselines._algorithms import ALGORITHMS
from baselines._envs.coding import ObservationEncoder
from baselines._tensor.backend import keras
from baselines.common.policies import build_policy
from baselines.common.vec_env import DummyVecEnv, ShmemVecEnv, SubprocVecEnv
from tests.contract.subjects import learn, subject
from tests.envs import Noise

IMAGE = spaces.Box(0, 255, (6, 6, 3), np.uint8)
NESTED = spaces.Dict(
    a=spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiBinary([2, 2])]),
    b=spaces.Dict(image=IMAGE, matrix=spaces.Box(-1, 1, (2, 2), np.float64)),
    c=spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-2, 0]]),
    d=spaces.Dict(
        [((0, 1), spaces.Discrete(2, dtype=np.int32)), (enum.Enum("Key", "NONE").NONE, spaces.Box(0, 1, (0,)))]
    ),
)
ACTIONS = {
    "Box": spaces.Box(np.float32([[0, -1], [2, 2]]), np.float32([[10, 3], [3, 2.5]])),
    "Discrete": spaces.Discrete(3, start=-1),
    "MultiDiscrete": NESTED["c"],
    "MultiBinary": spaces.MultiBinary([2, 3]),
}
ANY_OBSERVATIONS = [alg for alg in ALGORITHMS if alg != "her"]  # which has its goal envs


@pytest.mark.parametrize("alg", ANY_OBSERVATIONS)
@pytest.mark.parametrize("kind", ACTIONS)
def test_each_kind_of_action_trains_or_is_refused(alg, kind):
    kinds = subject(alg).only_actions or tuple(ACTIONS)
    has_images = kind == kinds[0]
    env = Noise(NESTED if has_images else NESTED["a"], ACTIONS[kind])  # it checks each action
    if kind not in kinds:
        with pytest.raises(UsageError, match=f"{kinds[-1]} actions.*{kind}"):
            learn(alg, "run", env)
        return
    model = learn(alg, "run", env, steps=128)
    obs = env.observation_space.sample()
    action = model.predict(obs)[0]
    assert ACTIONS[kind].contains(action)
    if has_images:
        assert any(array.ndim == 4 for array in model.get_state()["weights"].values())
        assert np.array_equal(baselines.load("run").predict(obs)[0], action)


@pytest.mark.parametrize("alg", ANY_OBSERVATIONS)
@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        (spaces.Dict(words=spaces.Text(3)), None, "Text observations"),
        (spaces.Sequence(spaces.Discrete(2)), None, "Sequence observations"),
        (spaces.Discrete(2), spaces.Text(2), "Text actions"),
    ],
)
def test_other_spaces_are_refused_by_name(alg, observations, actions, message):
    with pytest.raises(UsageError, match=message):
        learn(alg, "run", Noise(observations, actions))


@pytest.mark.parametrize("vec_env", [DummyVecEnv, SubprocVecEnv, ShmemVecEnv])
def test_blackjack_trains_in_each_vector_env(vec_env):
    env = vec_env([lambda: gymnasium.make("Blackjack-v1")] * 2)
    model = learn("a2c", "run", env, steps=64)
    env.close()
    assert model.policy.policy_network.input_shape == (None, 45) and model.predict((20, 5, 0))[0] in (0, 1)


def test_images_come_first_in_an_encoded_row():
    space = spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 255, (1, 2, 1), np.uint8))
    encoder = ObservationEncoder(space)
    assert encoder.encode({"a": [1], "b": [[[[7], [9]]]]}).tolist() == [[7, 9, 0, 1]] and encoder.images == [(1, 2, 1)]


@pytest.mark.parametrize(
    ("network", "options", "convolutions"),
    [
        ("mlp", {}, 6),
        ("conv_only", {"convs": [[2, 3, 1]]}, 2),
        ("impala_cnn_lstm", {"depths": [2], "nlstm": 3}, 10),
        (keras.Sequential([keras.layers.Conv2D(2, 3)]), {}, 2),
    ],
)
def test_each_image_gets_a_cnn_of_its_own_and_every_part_counts(network, options, convolutions):
    space = spaces.Tuple(
        [IMAGE, spaces.Box(-1, 1, (2,)), spaces.Box(0, 255, (1, 9, 9), np.uint8) if network == "mlp" else IMAGE], seed=0
    )
    policy = build_policy(Noise(space), network, **options)()
    assert sum(len(v.shape) == 4 and v.shape[0] > 1 for v in policy.trainable_variables) == convolutions
    obs, other = space.sample(), space.sample()
    changed = [(*obs[:i], other[i], *obs[i + 1 :]) for i in range(3)]
    assert len({policy.value(each).item() for each in (obs, *changed)}) == 4


def test_normalize_observations_leaves_the_images_of_a_dict_alone():
    space = spaces.Dict(a=spaces.Box(99, 101, (1,)), b=IMAGE)
    model = learn("a2c", "run", Noise(space), steps=64, keywords={"normalize_observations": True})
    row = np.float32([[*range(108), 200]])
    assert model.policy.standardize(row).numpy().tolist() == [[*range(108), 5]]
    assert model.policy.input_statistics.mean == pytest.approx([100], abs=0.3)
