"""The replay of sequences against a twin that keeps every step in a list."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines.kit import Column, ObsLayout, Replay, SequenceReplay, SequenceShape
from baselines.kit.sequences import NO_ACTION

GAMMA, VECTORS = 0.9, ObsLayout((2,), np.float32)


class Streams:
    """Feeds random steps to a replay, and keeps them all in `history[env]`."""

    def __init__(self, shape, envs=2, spare=0, ending_rate=0.2, layout=VECTORS, seed=0):
        self.shape, self.envs, self.held, self.layout = shape, envs, shape.least_stored + spare, layout
        self.ending_rate, self.rng = ending_rate, np.random.default_rng(seed)
        self.history, self.obs = [[] for _ in range(envs)], self.observe()
        self.replay = self.new_replay()

    def new_replay(self):
        masks = {"next_mask": Column((3,), bool)}
        self.store = Replay(self.held * self.envs, self.envs, self.layout, Column((), np.int32), masks)
        return SequenceReplay(self.store, self.shape, 3, alpha=0.5)

    def observe(self):
        return self.rng.integers(256, size=(self.envs, *self.layout.shape)).astype(self.layout.dtype)

    def advance(self, steps):
        for _ in range(steps):
            is_last, memories = self.rng.random(self.envs) < self.ending_rate, self.rng.random((self.envs, 3), "f4")
            step = {
                "obs": self.obs,
                "actions": self.rng.integers(3, size=self.envs),
                "rewards": self.rng.random(self.envs, "f4"),
                "next_obs": self.observe(),
                "is_last": is_last,
                "is_terminal": is_last & (self.rng.random(self.envs) < 0.5),
                "next_mask": self.rng.random((self.envs, 3)) < 0.5,
            }
            self.replay.note_memories(memories)
            self.store.add(**step)
            for env, steps_of_env in enumerate(self.history):
                steps_of_env.append({"memory": memories[env], **{name: rows[env] for name, rows in step.items()}})
            self.obs = step["next_obs"].copy()
            self.obs[is_last] = self.observe()[is_last]

    def drawable(self):
        """Each slot that can be drawn, as {(env, step): slot}. No priority has been updated, so one pass finds all."""
        slots = np.unique(self.replay.draw(np.full((1, 2 * self.held * self.envs), 0.5), beta=1)[0]).tolist()
        newest = {step % self.held: step for step in range(len(self.history[0]))}
        return {(slot % self.envs, newest[slot // self.envs]): slot for slot in slots}

    def expected_origins(self):
        (burn_in, length, period, n_step), count = self.shape, len(self.history[0])
        return {
            (env, step)
            for env, steps in enumerate(self.history)
            for step in range(count)
            if step == 0 or steps[step - 1]["is_last"] or (step - burn_in) % period == 0
            if step + length + n_step - 1 <= count and (count <= self.held or step - burn_in > count - self.held)
        }

    def check(self, got, env, origin):
        (burn_in, length, _, n_step), steps = self.shape, self.history[env]
        start = end = origin
        while start > 0 and not steps[start - 1]["is_last"]:
            start -= 1
        while not steps[end]["is_last"] and end < len(steps) - 1:
            end += 1
        first = max(start, origin - burn_in)
        assert np.array_equal(got["memories"], np.zeros(3) if first == start else steps[first]["memory"])
        assert np.array_equal(np.flatnonzero(got["starts"]), np.arange(start - origin + burn_in + 1))
        for step in range(first, min(end + 2, origin + length + n_step)):
            row = step - origin + burn_in
            assert np.array_equal(got["obs"][row], steps[step]["obs"] if step <= end else steps[end]["next_obs"])
            assert got["previous_actions"][row] == (NO_ACTION if step == start else steps[step - 1]["actions"])
            assert step <= origin or np.array_equal(got["mask"][step - origin - 1], steps[step - 1]["next_mask"])

        assert got["is_real"].tolist() == [origin + time <= end for time in range(length)]
        for time in np.flatnonzero(got["is_real"]):
            window = steps[origin + time : min(origin + time + n_step, end + 1)]
            assert got["actions"][time] == window[0]["actions"] and got["bootstraps"][time] == time + len(window) - 1
            assert got["returns"][time] == pytest.approx(sum(GAMMA**k * s["rewards"] for k, s in enumerate(window)))
            assert got["discounts"][time] == pytest.approx(0 if window[-1]["is_terminal"] else GAMMA ** len(window))

    def check_all(self):
        slots = self.drawable()
        assert slots.keys() == self.expected_origins()
        in_order = np.array(list(slots.values()))
        stack = self.replay.sequences(np.stack([in_order[::-1], in_order]), GAMMA)._asdict()
        assert stack.pop("previous_rewards") is None
        for index, (env, origin) in enumerate(slots):
            got = {name: part[1, index] if name == "memories" else part[1, :, index] for name, part in stack.items()}
            self.check(got, env, origin)


@st.composite
def shapes(draw):
    length = draw(st.integers(1, 6))
    return SequenceShape(draw(st.integers(0, 6)), length, draw(st.integers(1, length)), draw(st.integers(1, 4)))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    shapes(),
    st.integers(1, 3),
    st.integers(0, 7),
    st.sampled_from([0, 0.1, 0.3, 1]),
    st.sampled_from([VECTORS, ObsLayout((2, 2, 2), np.uint8)]),
    st.lists(st.sampled_from([1, 2, 5, 30]), min_size=2, max_size=4),
)
def test_sequences_equal_the_twins_through_ends_limits_and_wrap_around(shape, envs, spare, rate, layout, advances):
    streams = Streams(shape, envs, spare, rate, layout)
    for steps in (shape.reach, *advances):
        streams.advance(steps)
        streams.check_all()


@pytest.mark.parametrize("ending_rate", [0, 0.3, 1])
def test_every_step_is_trained_on_even_in_episodes_shorter_than_the_burn_in(ending_rate):
    streams = Streams(SequenceShape(burn_in=10, length=4, period=4, n_step=2), 1, 100, ending_rate)
    streams.advance(80)
    slots = np.array([list(streams.drawable().values())])
    trained = (slots + np.arange(4)[:, None])[streams.replay.sequences(slots, GAMMA).is_real[0]]
    assert set(trained.tolist()) >= set(range(75))


def test_chances_and_weights_follow_the_priorities_and_a_new_sequence_gets_the_highest():
    streams = Streams(SequenceShape(burn_in=0, length=2, period=2, n_step=1), 1, 20, ending_rate=0)
    streams.advance(6)
    assert list(streams.drawable().values()) == [0, 2, 4]
    streams.replay.priorities.update(np.array([0, 2, 4]), np.array([1.0, 16.0, 4.0]))
    streams.advance(2)
    slots, weights = streams.replay.draw(np.full((1, 11), 0.5), beta=0.5)
    assert slots[0].tolist() == [0, *[2] * 4, *[4] * 2, *[6] * 4]
    assert weights[0] == pytest.approx([1, *[0.5] * 4, *[0.5**0.5] * 2, *[0.5] * 4])
    assert streams.replay.draw(np.full((1, 2), 0.5), beta=0.5)[1].tolist() == [[1, 1]]


def test_a_restored_replay_goes_on_as_the_original():
    first, second = (Streams(SequenceShape(3, 4, 2, 2), spare=9) for _ in "12")
    for streams in (first, second):
        streams.advance(31)
        slots = np.array(list(streams.drawable().values()))
        streams.replay.priorities.update(slots, slots + 1.0)
        streams.advance(2)
    state, second.replay = copy.deepcopy(second.replay.get_state()), second.new_replay()
    second.replay.set_state(state)
    results = []
    for streams in (first, second):
        streams.advance(3)
        slots, weights = streams.replay.draw(np.full((1, 40), 0.5), beta=1)
        results.append((weights, tuple(streams.replay.sequences(slots, GAMMA))))
    np.testing.assert_equal(*results)


def test_overlapping_sequences_hold_each_image_once():
    shape, layout = SequenceShape(8, 8, 2, 3), ObsLayout((32, 32, 1), np.uint8)
    streams = Streams(shape, 1, 1000 - shape.least_stored, 0, layout)
    streams.advance(1200)
    streams.drawable()
    assert 1000 * 1024 < streams.store.nbytes < 1.1 * 1000 * 1024
    assert streams.replay.get_state()["memories"]["columns"]["memory"].shape == (501, 3)
