"""Hindsight: the goals that take the place of those that were pursued."""

from typing import Literal, TypeAlias

import numpy as np

Strategy: TypeAlias = Literal["future", "final", "episode", "none"]


def choose_goals(
    rng: np.random.Generator, strategy: Strategy, replay_k: float, before: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which transitions get a new goal, and for those, how many steps away the transition is that achieved it.

    `before` and `after` count the other transitions of each one's episode. `replay_k` new goals come for each old one.
    """
    share = 0 if strategy == "none" else replay_k / (replay_k + 1)
    is_relabelled = rng.random(len(after)) < share
    before, after = before[is_relabelled], after[is_relabelled]
    if strategy == "final":
        return is_relabelled, after
    return is_relabelled, rng.integers(-before if strategy == "episode" else 0, after, endpoint=True)
