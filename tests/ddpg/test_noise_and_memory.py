import numpy as np
import pytest

from baselines import UsageError
from baselines.ddpg.memory import Memory
from baselines.ddpg.noise import AdaptiveParamNoiseSpec, NormalActionNoise, OrnsteinUhlenbeckActionNoise


def test_normal_noise_shifts_and_scales_the_global_generators_draws():
    np.random.seed(3)
    draws = np.random.standard_normal((2, 2))
    np.random.seed(3)
    noise = NormalActionNoise(np.array([1, -1]), np.array([0.5, 2]))
    np.testing.assert_allclose([noise(), noise()], [1, -1] + draws * [0.5, 2])


def test_the_walk_is_pulled_to_its_mean_and_resets_to_its_start():
    noise = OrnsteinUhlenbeckActionNoise(np.ones(1), 0, theta=2, dt=0.25, x0=[9])
    assert [noise()[0] for _ in range(3)] == [5, 3, 2]
    noise.reset()
    assert noise()[0] == 5


def test_the_walks_kicks_scale_with_the_root_of_dt():
    first, second = np.random.default_rng(0).standard_normal((2, 3))
    noise = OrnsteinUhlenbeckActionNoise(np.zeros(3), 0.2, rng=np.random.default_rng(0))
    np.testing.assert_allclose([noise(), noise()], [0.02 * first, 0.9985 * 0.02 * first + 0.02 * second])


def test_the_deviation_falls_only_when_actions_moved_too_far():
    spec, seen = AdaptiveParamNoiseSpec(1, desired_action_stddev=0.2, adoption_coefficient=2), []
    for distance in (0.1, 0.2, 0.3):
        spec.adapt(distance)
        seen.append(spec.get_stats()["param_noise_stddev"])
    assert seen == [2, 4, 2] and spec.current_stddev == 2


@pytest.mark.parametrize(("count", "held"), [(1, {0}), (3, {0, 1, 2}), (6, {2, 3, 4, 5})])
def test_every_held_transition_is_sampled_whole_the_newest_too(count, held):
    np.random.seed(0)
    memory = Memory(4, action_shape=(), observation_shape=(2, 3))
    for i in range(count):
        memory.append(np.full((2, 3), i), -i, 10 * i, np.full((2, 3), i + 1), i == 2)
        memory.append(np.zeros((2, 3)), 0, 99, np.zeros((2, 3)), False, training=False)
    batch = memory.sample(200)
    i = batch["obs0"][:, 0, :1]
    assert memory.nb_entries == len(held) and set(i.ravel()) == held and batch["obs0"].shape == (200, 2, 3)
    expected = {"obs0": batch["obs1"] - 1, "obs1": batch["obs1"], "actions": -i, "rewards": 10 * i}
    np.testing.assert_equal(batch, expected | {"terminals1": i == 2})
    assert {batch[name].shape for name in ("actions", "rewards", "terminals1")} == {(200, 1)}


def test_a_wrong_shape_and_an_empty_memory_are_refused():
    memory = Memory(4, (1,), (2,))
    with pytest.raises(UsageError, match=r"obs1 have the shape \(2,\), not \(3,\)"):
        memory.append([1, 2], [0], 0, [1, 2, 3], False)
    with pytest.raises(UsageError, match="empty"):
        memory.sample(1)
