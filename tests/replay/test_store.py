from collections import deque

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import UsageError, _memory
from baselines._mpi import resources
from baselines._replay import planes
from baselines._storage.checkpoints import CHECKPOINT_FORMAT
from baselines.kit import Column, Communicator, ObsLayout, Priorities, Replay, Table

LAYOUTS = {
    "vector": ObsLayout((2,), np.float32),
    "stack": ObsLayout((4, 5, 3), np.uint8),
    "channels first": ObsLayout((3, 4, 5), np.uint8),
    "nested": ObsLayout((2 * 60 + 2,), np.float32, [(4, 5, 3), (4, 5, 3)]),
}


class Screen:
    """Observations that stack the last three of few different frames, so that planes are often equal."""

    def __init__(self, kind, rng):
        self.kind, self.rng = kind, rng
        self.reset()

    def reset(self):
        first = self.new_frame()
        self.frames = deque([first * self.rng.integers(2)] * 2 + [first], maxlen=3)  # both ways to start a stack
        self.vector = self.rng.standard_normal(2, np.float32)

    def new_frame(self):
        return np.arange(20).reshape(4, 5) * self.rng.integers(6)

    def step(self):
        self.frames.append(self.new_frame())
        self.vector = self.vector + 1

    def observe(self):
        stack = np.stack(self.frames, axis=0 if self.kind == "channels first" else -1).astype(np.uint8)
        nested = np.concatenate([stack.ravel(), 255 - stack.ravel(), self.vector])
        return {"vector": self.vector, "nested": nested}.get(self.kind, stack)


def naive_transition(steps, start, gamma, n_step):
    window = []
    for step in steps[start : start + n_step]:
        window.append(step)
        if step["is_last"]:
            break
    total = sum(gamma**k * step["rewards"] for k, step in enumerate(window))
    discount = 0 if window[-1]["is_terminal"] else gamma ** len(window)
    return window[0]["obs"], window[0]["actions"], total, discount, window[-1]["next_obs"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    kind=st.sampled_from(sorted(LAYOUTS)),
    envs=st.integers(1, 3),
    length=st.integers(1, 7),
    n_step=st.integers(1, 4),
    operations=st.lists(st.sampled_from(["step"] * 8 + ["restart", "save"]), min_size=10, max_size=40),
    seed=st.integers(0, 999),
)
def test_the_store_agrees_with_a_naive_twin(kind, envs, length, n_step, operations, seed, tmp_path_factory):
    def make():
        return Replay(length * envs, envs, LAYOUTS[kind], Column((), np.int32), alpha=1)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planes, "_PLANES_PER_BLOCK", 5)
        rng, store, histories = np.random.default_rng(seed), make(), [[] for _ in range(envs)]
        screens = [Screen(kind, rng) for _ in range(envs)]
        for operation in operations:
            if operation == "step":
                for screen, history in zip(screens, histories, strict=True):
                    step = {"obs": screen.observe(), "actions": len(history), "rewards": rng.standard_normal()}
                    screen.step()
                    is_last = rng.random() < 0.3
                    ends = {"is_last": is_last, "is_terminal": is_last and rng.random() < 0.5}
                    history.append({**step, **ends, "next_obs": screen.observe()})
                    if is_last:
                        screen.reset()
                store.add(**{name: np.array([history[-1][name] for history in histories]) for name in histories[0][0]})
            elif operation == "restart":
                store.begin()
                for screen, history in zip(screens, histories, strict=True):
                    screen.reset()
                    for step in history[-1:]:
                        step["is_last"] = True
            else:
                file = tmp_path_factory.mktemp("replay") / "file"
                CHECKPOINT_FORMAT.write(file, store.get_state())
                store = make()
                store.set_state(CHECKPOINT_FORMAT.read(file))

            steps = len(histories[0])
            assert len(store) == envs * min(steps, length)
            for t in range(max(0, steps - length), steps):
                found = store.transitions(t % length * envs + np.arange(envs)[None], 0.5, n_step)
                expected = zip(*(naive_transition(history, t, 0.5, n_step) for history in histories), strict=True)
                for column, wanted in zip(found[:5], expected, strict=True):
                    np.testing.assert_allclose(column[0], wanted, atol=1e-6)
            if steps:  # equal priorities, so a stratified draw finds each transition once
                assert store.priorities.draw(np.full(len(store), 0.5), 1)[0].tolist() == list(range(len(store)))


def filled(kind, envs, length, steps, rng, first_id):
    """A replay whose actions number its steps, and each env's history."""
    store = Replay(length * envs, envs, LAYOUTS[kind], Column((), np.int32))
    screens, histories = [Screen(kind, rng) for _ in range(envs)], [[] for _ in range(envs)]
    for t in range(steps):
        for env, (screen, history) in enumerate(zip(screens, histories, strict=True)):
            step = {"obs": screen.observe(), "actions": first_id + 100 * env + t, "rewards": rng.standard_normal()}
            screen.step()
            history.append(step | {"is_last": False, "is_terminal": False, "next_obs": screen.observe()})
        store.add(**{name: np.array([history[-1][name] for history in histories]) for name in histories[0][0]})
    return store, [history[-length:] for history in histories]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    kind=st.sampled_from(sorted(LAYOUTS)),
    earlier=st.lists(st.tuples(st.integers(1, 3), st.integers(1, 6), st.integers(0, 9)), min_size=1, max_size=2),
    envs=st.integers(1, 3),
    length=st.integers(1, 12),
)
def test_a_replay_of_any_size_takes_over_the_newest_steps_of_others(kind, earlier, envs, length):
    rng = np.random.default_rng(0)
    stores, of_each = zip(*(filled(kind, *sizes, rng, 1000 * i) for i, sizes in enumerate(earlier)), strict=True)
    places = {step["actions"]: (own, t) for all_ in of_each for own in all_ for t, step in enumerate(own)}
    store = Replay(length * envs, envs, LAYOUTS[kind], Column((), np.int32), alpha=1)
    count = store.take_over([other.get_state() for other in stores], Communicator())
    assert count == len(store) == min(len(places) // envs, length) * envs
    kept = store.table["actions"][:count].tolist()
    ages = {number: len(own) - t for number, (own, t) in places.items()}
    assert len(set(kept)) == count and sorted(ages[number] for number in kept) == sorted(ages.values())[:count]
    windows = store.window_ends(np.arange(count), 3)[1]
    for slot, number in enumerate(kept):  # a return may end sooner than it did, but never runs into another env
        found = store.transitions(np.array([slot]), 0.5, 3)
        for column, wanted in zip(found[:5], naive_transition(*places[number], 0.5, windows[slot]), strict=True):
            np.testing.assert_allclose(column[0], wanted, atol=1e-6)
        assert windows[slot] == min(3, ages[number], (count - 1 - slot) // envs + 1)
    image = Screen(kind, rng).observe()[None].repeat(envs, 0)
    for _ in range(length):
        store.add(obs=image, next_obs=image, actions=0, rewards=0, is_last=False, is_terminal=False)
    np.testing.assert_array_equal(store.obs(np.arange(length * envs)), image.repeat(length, 0))
    assert all(np.count_nonzero(pool._uses) <= 4 * envs for pool in store._pools)


def test_each_frame_is_held_once_and_freed_when_it_is_overwritten():
    store, rng = Replay(200, 2, ObsLayout((8, 8, 4), np.uint8), Column()), np.random.default_rng(0)
    stacks = np.zeros((2, 8, 8, 4), np.uint8)
    for t in range(1000):
        following = np.concatenate([stacks[..., 1:], rng.integers(256, size=(2, 8, 8, 1), dtype=np.uint8)], axis=-1)
        store.add(obs=stacks, next_obs=following, actions=0, rewards=0, is_last=t % 50 == 49, is_terminal=False)
        stacks = following * (t % 50 != 49)
    (pool,) = store._pools
    assert np.count_nonzero(pool._uses) == 1 + 200 and np.flatnonzero(pool._uses).max() < 220


def test_a_state_is_handed_out_and_taken_from_a_file_without_a_copy():
    def make():
        return Replay(1, 1, LAYOUTS["stack"], Column())

    store, image = make(), np.ones((1, 4, 5, 3), np.uint8)
    store.add(obs=image, next_obs=image, actions=0, rewards=0, is_last=False, is_terminal=False)
    state, loaded = store.get_state(), make()
    CHECKPOINT_FORMAT.write("file", state)
    loaded.set_state(from_file := CHECKPOINT_FORMAT.read("file"))
    assert np.shares_memory(state["planes"][0]["blocks"][0], store._pools[0]._blocks[0])
    assert np.shares_memory(from_file["planes"][0]["blocks"][0], loaded._pools[0]._blocks[0])


def test_a_table_takes_rows_across_its_end():
    table = Table(5, {"n": Column((), int)})
    table.add(3, {"n": [0, 1, 2]})
    table.add(4, {"n": [3, 4, 5, 6]})
    assert table["n"].tolist() == [5, 6, 2, 3, 4] and table.rows_after(np.arange(5)).tolist() == [1, 0, 4, 3, 2]


def test_uniform_slots_reach_every_stored_transition_and_no_other():
    store = Replay(100, 3, LAYOUTS["vector"], Column())
    store.add(obs=0, next_obs=0, actions=0, rewards=0, is_last=False, is_terminal=False)
    counts = np.bincount(store.uniform_slots(np.random.default_rng(0), (3000,)))
    np.testing.assert_allclose(counts, [1000] * 3, rtol=0.1)


def test_priorities_give_the_stated_frequencies_and_weights_and_survive_saving():
    saved, priorities = Priorities(5, alpha=0.5), Priorities(5, alpha=0.5)
    saved.update(np.arange(4), np.array([1.0, 4, 9, 16]))
    priorities.set_state(saved.get_state())
    slots, weights = priorities.draw(np.random.default_rng(0).random((3, 10)), beta=2)
    assert slots.tolist() == [[0, 1, 1, 2, 2, 2, 3, 3, 3, 3]] * 3
    np.testing.assert_allclose(weights, 1 / (slots + 1) ** 2, rtol=1e-6)
    priorities.add(np.array([4]))
    assert np.bincount(priorities.draw(np.full(14, 0.5), 1)[0]).tolist() == [1, 2, 3, 4, 4]


def test_room_counts_the_ranks_of_a_host_and_a_containers_limit(monkeypatch, tmp_path):
    for name, text in {
        "proc/self/cgroup": "0::/",
        "proc/self/mountinfo": "30 25 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw",
        "sys/fs/cgroup/memory.max": "4000000000",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(resources, "_ROOT", tmp_path)
    atari = Replay.bytes_per_step(ObsLayout((84, 84, 4), np.uint8), Column((), np.int32))
    _memory.check_room_for_replay(400_000, atari)
    monkeypatch.setenv("PMI_SIZE", "2")
    monkeypatch.setenv("MPI_LOCALNRANKS", "2")
    with pytest.raises(
        UsageError, match=r"2\.8 GB on each of 2 ranks.* has 4\.0 GB. Set buffer_size to less than 28\d,"
    ):
        _memory.check_room_for_replay(400_000, atari)
