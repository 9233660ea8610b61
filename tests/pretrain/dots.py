"""A dot that walks at random, and what each method should make of it. benchmarks/pretraining.py uses it too."""

import numpy as np

SIDE, DOT = 16, 2
MOVES = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])


def walk(seed, episodes=200, length=100, side=SIDE, dot=DOT):
    """The arrays of a demonstrations file. The edges wrap around, so that every action shows."""
    rng = np.random.default_rng(seed)
    actions = rng.integers(len(MOVES), size=(episodes, length))
    moves = MOVES[actions]
    places = (rng.integers(side, size=(episodes, 1, 2)) + moves.cumsum(1) - moves).reshape(-1, 2)
    rows, columns = ((np.arange(side) - places[:, axis, None]) % side < dot for axis in (0, 1))
    return {
        "observations": (rows[:, :, None] & columns[:, None, :])[..., None] * np.uint8(255),
        "actions": actions.ravel(),
        "rewards": np.zeros(episodes * length),
        "episode_ends": np.arange(episodes * length) % length == length - 1,
    }


def shuffled(arrays, names, seed):
    """With those columns in a random order of time."""
    order = np.random.default_rng([seed, 1]).permutation(len(arrays["actions"]))
    return arrays | {name: arrays[name][order] for name in names}


def saved(path, arrays):
    np.savez(path, **arrays)
    return str(path)
