"""Every algorithm trains on each space that has a meaning for it, and refuses the others by name."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError
from baselines._algorithms import FOR_ONE_AGENT
from baselines._envs.coding import ObservationEncoder
from baselines._tensor.backend import keras
from baselines.common.policies import build_policy
from baselines.common.vec_env import DummyVecEnv, ShmemVecEnv, SubprocVecEnv
from tests import toy
from tests.contract.envs import ACTIONS, IMAGE, NESTED
from tests.contract.subjects import learn, subject
from tests.envs import Noise

ANY_OBSERVATIONS = [alg for alg in FOR_ONE_AGENT if alg != "her"]  # which has its goal envs


@pytest.mark.parametrize(
    ("alg", "kind"),
    [(alg, kind) for alg in ANY_OBSERVATIONS for kind in ACTIONS if kind not in (subject(alg).only_actions or ACTIONS)],
)
def test_a_kind_of_action_that_has_no_meaning_for_it_is_refused(alg, kind):
    with pytest.raises(UsageError, match=f"{subject(alg).only_actions[-1]} actions.*{kind}"):
        learn(alg, "run", Noise(NESTED["a"], ACTIONS[kind]))


# test_ranks.py and test_contract.py train the algorithms on nested observations, and on Box and Discrete actions.
# These add the other actions, and the stock convolutions, which acktr and trpo_mpi differentiate in their own ways.
@pytest.mark.parametrize(
    ("alg", "kind", "has_images"),
    [
        ("acktr", "Box", True),
        ("trpo_mpi", "MultiDiscrete", True),
        ("r2d2", "Discrete", True),
        ("bc", "MultiDiscrete", False),
        ("gail", "MultiBinary", False),
    ],
)
def test_each_kind_of_action_trains(alg, kind, has_images):
    env = Noise(NESTED if has_images else NESTED["a"], ACTIONS[kind])  # it checks each action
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
    model = toy.learn(env=env, total_timesteps=64)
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
