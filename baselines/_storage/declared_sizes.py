"""Holding the sizes that a saved model declares against the arrays that it has."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from baselines._limits import UNBACKED_WEIGHTS, TooLargeError, check_option
from baselines._storage.state_file import State


class Holdings(NamedTuple):
    """What a model file holds, apart from its env."""

    path: str
    numbers: int
    arrays: int


def check_declared_sizes(saved: State) -> Holdings:
    """Check the spaces, frames and settings. The networks are held against the result while they are built."""
    path, env = saved.get("path", "The saved model"), saved["env"]
    sizes = _array_sizes({name: part for name, part in saved.items() if name != "env"})
    models = [saved, *(member["model"] for member in saved.get("members", ()) if member["model"])]
    spaces = [
        space
        for own in (model["env"] for model in models)
        for space in (own["observation_space"], own["action_space"], own["normalizer"] and own["normalizer"]["space"])
        if space
    ]
    most = sum(sizes) + sum(_array_sizes(env)) + UNBACKED_WEIGHTS.most
    frames = (env["recipe"] or env.get("wrapping") or {}).get("frame_stack", 1)
    try:
        for name, value in [("frame_stack", frames), *_entries([model.get("settings") for model in models])]:
            check_option(name, value)
    except TooLargeError as error:
        cause = str(error).rpartition(". ")[0]
        raise TooLargeError(f"{path} declares too much: {cause}. Use another copy.") from None
    if (width := max(map(_width, spaces))) > most:
        raise TooLargeError(
            f"{path} declares a space of {width:,.0f} values, and has only {sum(sizes):,} numbers. Use another copy."
        )
    if isinstance(frames, int | float) and frames > max(_width(spaces[0]), 1):
        raise TooLargeError(f"{path} declares frame_stack={frames}, which its observations lack. Use another copy.")
    return Holdings(path, sum(sizes), len(sizes))


def _entries(node: Any) -> Iterator[tuple[str, Any]]:
    """The keys and values at every depth."""
    if isinstance(node, dict | list | tuple):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield str(key), value
            yield from _entries(value)


def _array_sizes(state: State) -> list[int]:
    return [value.size for _, value in _entries(state) if isinstance(value, np.ndarray)]


def _width(space: State) -> float:
    """The inputs or outputs that a network needs for a stored space."""
    match space["type"]:
        case "Box":
            return float(np.size(space["low"]))
        case "Discrete" | "MultiDiscrete":
            return float(np.sum(space["n" if space["type"] == "Discrete" else "nvec"], dtype=np.float64))
        case "MultiBinary":
            return math.prod(map(float, space["shape"]))
    return sum(_width(part[1] if space["type"] == "Dict" else part) for part in space["parts"])
