"""For learning from a fixed set of examples: the schedule of the rate, and the rows that are held out."""

import math
from collections.abc import Sequence

import numpy as np


def warm_up_cosine(step: int, warm_up_steps: int, total_steps: int | None) -> float:
    """The share of the full rate at a gradient step, which counts from 1.

    It rises linearly to 1 at `warm_up_steps`, and then falls along a cosine that reaches 0 just after `total_steps`.
    With None for those it stays at 1.
    """
    if step <= warm_up_steps:
        return step / warm_up_steps
    if total_steps is None:
        return 1.0
    return 0.5 + 0.5 * math.cos(math.pi * (step - 1 - warm_up_steps) / (total_steps - warm_up_steps))


def split_from_end(sizes: Sequence[int], share: float, gap: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers to train on, and those of the last `share` of each of several files that follow each other.

    The `gap` rows before a file's held-out ones are in neither, so that no window of steps reaches across.
    """
    rows_left = np.concatenate([np.arange(size, 0, -1) for size in sizes])
    held_out = np.repeat([int(size * share + 1e-9) for size in sizes], sizes)
    return np.flatnonzero(rows_left > held_out + gap * (held_out > 0)), np.flatnonzero(rows_left <= held_out)
