from collections import deque

import numpy as np
import pytest

from baselines import UsageError
from baselines.common.atari_wrappers import LazyFrames, make_atari
from baselines.deepq import PrioritizedReplayBuffer, ReplayBuffer, wrap_atari_dqn


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)


def filled(buffer, count):
    for number in range(count):
        buffer.add(number, 0, 0.0, number + 1, False)
    return buffer


def test_a_buffer_takes_the_frames_of_the_atari_wrapper():
    pytest.importorskip("ale_py")
    obs, buffer = wrap_atari_dqn(make_atari("PongNoFrameskip-v4")).reset()[0], ReplayBuffer(5)
    buffer.add(obs, 0, 0, obs, False)
    assert buffer.sample(2)[0].shape == (2, 84, 84, 4)


def test_the_oldest_go_first_and_transitions_need_not_follow_each_other():
    buffer = ReplayBuffer(3)
    for number in range(5):
        buffer.add(np.float16([number]), np.int8(number), number / 10, np.float16([-number]), number == 3)
    obs, actions, rewards, next_obs, dones = batch = buffer.sample(100)
    assert len(buffer) == 3 and set(actions) == {2, 3, 4}
    np.testing.assert_equal(
        (obs[:, 0], rewards, -next_obs[:, 0], dones), (actions, actions / 10, actions, actions == 3)
    )
    assert [part.dtype for part in batch] == [np.float16, np.int8, np.float64, np.float16, bool]


def test_a_wider_type_later_loses_nothing():
    buffer = ReplayBuffer(5)
    buffer.add("a", 0, 1, "b", False)
    buffer.add("long", 0, 0.5, "b", 1.0)
    obs, _, rewards, _, _ = buffer.sample(50)
    assert set(zip(obs, rewards, strict=True)) == {("a", 1), ("long", 0.5)}


def test_nested_observations_come_back_nested():
    def observation(n):
        images = np.full((5, 6, 3), n, np.uint8), np.full((2, 7, 7), n + 1, np.uint8)
        return {"cameras": images, "hand": (n, 2), "speed": np.float32([n])}

    buffer = ReplayBuffer(2)
    for number in range(4):
        buffer.add(observation(number), number, 0, observation(number + 9), False)
    obs, actions, _, next_obs, _ = buffer.sample(6)
    for batch, offset in ((obs, 0), (next_obs, 9)):
        for row, action in enumerate(actions):
            parts = {"cameras": tuple(c[row] for c in batch["cameras"]), "hand": batch["hand"][row]}
            np.testing.assert_equal(parts | {"speed": batch["speed"][row]}, observation(action + offset))
    assert (obs["cameras"][1].dtype, obs["speed"].dtype) == (np.uint8, np.float32)


@pytest.mark.parametrize("kind", [LazyFrames, lambda frames: np.concatenate(frames, axis=-1)], ids=["lazy", "joined"])
def test_stacked_frames_are_held_once_and_come_back_as_seen(kind):
    size, rng, seen = 3000, np.random.default_rng(0), []
    buffer, pictures = ReplayBuffer(size), iter(rng.integers(256, size=(4100, 84, 84, 1), dtype=np.uint8))
    for step in range(4000):
        if step % 200 == 0:
            frames = deque([next(pictures)] * 4, maxlen=4)
        before = list(frames)
        frames.append(next(pictures))
        seen.append((LazyFrames(before), LazyFrames(frames)))
        buffer.add(kind(before), step, 0.0, kind(list(frames)), step % 200 == 199)
        if step % 100 == 0:
            for obs, number, _, next_obs, _ in zip(*buffer.sample(20), strict=True):
                assert number > step - size and np.array_equal([obs, next_obs], seen[number])
    assert buffer._store.nbytes < 7056 * size * 1.2


def test_equal_priorities_reach_the_last_slot_and_one_item_has_weight_one():
    buffer = filled(PrioritizedReplayBuffer(4, 0.6), 4)
    draws = [buffer.sample(1, 0.4)[0][0] for _ in range(1200)]
    np.testing.assert_allclose(np.bincount(draws), 300, atol=45)
    obs, *_, weights, idxes = filled(PrioritizedReplayBuffer(4, 0.6), 1).sample(2, 0.4)
    assert (obs.tolist(), weights.tolist(), idxes.tolist()) == ([0, 0], [1, 1], [0, 0])


def test_draws_are_stratified_and_proportional_at_any_capacity():
    buffer = filled(PrioritizedReplayBuffer(5, 1), 4)
    buffer.update_priorities([0, 1, 2, 3], [1, 2, 3, 4])
    obs, *_, weights, idxes = buffer.sample(1000, 1)
    assert np.bincount(idxes).tolist() == [100, 200, 300, 400] and np.array_equal(obs, idxes)
    np.testing.assert_allclose(weights, 1 / (idxes + 1))
    buffer.add(4, 0, 0.0, 5, False)
    assert np.bincount(buffer.sample(14, 1)[-1]).tolist() == [1, 2, 3, 4, 4]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda buffer: buffer.add([1, 2], 0, 0.0, 1, False), r"shape of obs_t is \(2,\) here and \(\)"),
        (lambda buffer: buffer.update_priorities([0, 1], [5, 0]), "A priority is 0"),
        (lambda buffer: buffer.update_priorities([0, 1], [5, np.nan]), "A priority is nan"),
        (lambda buffer: buffer.update_priorities([0, 2], [5, 1]), "below 2"),
        (lambda buffer: buffer.update_priorities([0, 1], [5]), "2 indices and 1 priorities"),
        (lambda _: ReplayBuffer(3).sample(1), "empty"),
        (lambda _: ReplayBuffer(0), "size must be"),
        (lambda _: filled(ReplayBuffer(10**15), 1), "would take"),
    ],
)
def test_misuse_is_named_and_changes_nothing(misuse, message):
    buffer = filled(PrioritizedReplayBuffer(3, 1), 2)
    with pytest.raises(UsageError, match=message):
        misuse(buffer)
    assert buffer.sample(4, 1)[0].tolist() == [0, 0, 1, 1]
