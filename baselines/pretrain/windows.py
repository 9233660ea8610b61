"""Windows of consecutive steps, which are what every method learns from."""

from typing import Any, NamedTuple

import numpy as np


class Windows(NamedTuple):
    """Each column is [window, step, ...]. A step's action and reward are those that followed its observation."""

    obs: Any
    """As networks take them."""
    actions: Any = None
    """As a policy's samples: counted from 0, or from -1 to 1. None will do unless the method `needs` them."""
    rewards: Any = None
    """Likewise."""


def window_starts(episode_starts: np.ndarray, window: int) -> np.ndarray:
    """Whether the `window` steps from each step on exist and are of one episode. Time is the first axis."""
    episodes = np.cumsum(episode_starts, axis=0)
    fits, count = np.zeros(episodes.shape, bool), max(len(episodes) - window + 1, 0)
    fits[:count] = episodes[:count] == episodes[window - 1 :]
    return fits
