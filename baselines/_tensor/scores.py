"""What a policy makes of many inputs, as arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_NUMBERS_AT_ONCE = 2**23


class Scores(NamedTuple):
    """A row for each input."""

    outputs: Any
    values: Any
    neglogps: Any
    """Of the samples, if there are any."""
    states: Any
    """After the row. None for a feed-forward policy."""


def joined(pieces: list[Scores]) -> Scores:
    return Scores(*(None if parts[0] is None else np.concatenate(parts) for parts in zip(*pieces, strict=True)))


def in_pieces(
    score: Callable[..., Scores], inputs: np.ndarray, samples: Any, state: Any, starts: Any, allowed: Any
) -> Scores:
    """`score` of a few steps at a time, which bounds the memory for images. A recurrent state is handed on."""
    sequences = 1 if state is None else len(state)
    rows = sequences * max(1, _NUMBERS_AT_ONCE // (inputs[0].size * sequences))
    pieces = []
    for first in range(0, len(inputs), rows):
        part = [None if column is None else column[first : first + rows] for column in (samples, starts, allowed)]
        pieces.append(score(inputs[first : first + rows], part[0], state, *part[1:]))
        state = None if state is None else pieces[-1].states[-sequences:]
    return joined(pieces)
