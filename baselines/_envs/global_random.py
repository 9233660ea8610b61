"""The process-wide random generators, which some envs use instead of their own."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np

from baselines._storage.state_file import State


def get_global_random_state() -> State:
    version, words, spare = random.getstate()
    return {"python": [version, np.array(words, np.uint32), spare], "numpy": np.random.get_state(legacy=False)}


def set_global_random_state(state: State) -> None:
    version, words, spare = state["python"]
    random.setstate((version, tuple(words.tolist()), spare))
    np.random.set_state(state["numpy"])


@contextlib.contextmanager
def keeping_global_random_state() -> Iterator[None]:
    """Training goes on as if the block had drawn nothing."""
    state = get_global_random_state()
    try:
        yield
    finally:
        set_global_random_state(state)
