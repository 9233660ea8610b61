"""Walking, batching and storing spaces, nested ones included."""

import enum
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from baselines._errors import UsageError
from baselines._storage.state_file import State

ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_LARGEST_MEANT_BOUND = 1e18


def map_leaves(function: Callable[..., Any], space: Space, *values: Any) -> Any:
    """Call `function(leaf_space, *leaf_values)` for each leaf, and nest the results as the space is nested."""
    if type(space) in ARRAY_SPACES:  # the checks below are for abstract classes, and slow
        return function(space, *values)
    if isinstance(space, spaces.Dict):
        return {key: map_leaves(function, x, *[_part(v, key) for v in values]) for key, x in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map_leaves(function, part, *(v[i] for v in values)) for i, part in enumerate(space))
    return function(space, *values)


def _part(values: Any, key: Any) -> Any:
    """A loaded model knows a key that no file can hold by its stored form."""
    try:
        return values[key]
    except KeyError:
        return {stored_key(own): value for own, value in values.items()}[stored_key(key)]


def stored_key(key: Any) -> Any:
    """Text and numbers as they are, and any other key of a Dict, such as a tuple or an enum, as its text."""
    if isinstance(key, np.generic):
        return key.item()
    if isinstance(key, str | int | float):
        return key.value if isinstance(key, enum.Enum) else key
    return str(key)


def leaves(space: Space, *values: Any) -> list[tuple[Any, ...]]:
    """(leaf_space, *leaf_values) for each leaf, in the space's order."""
    found: list[tuple[Any, ...]] = []
    map_leaves(lambda *leaf: found.append(leaf), space, *values)
    return found


def map_space(function: Callable[[Any], Space], space: Space) -> Space:
    """The same nesting with `function(leaf)` at each leaf."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, map_space(function, part)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple([map_space(function, part) for part in space])
    return function(space)


def readable(space: Space) -> Space:
    """Without the parts that no network can read, unless that is all. In a Tuple, an empty one keeps their places."""

    def kept(part: Space) -> Space:
        if isinstance(part, spaces.Dict):
            parts = {key: kept(inner) for key, inner in part.items()}
            return spaces.Dict([(key, inner) for key, inner in parts.items() if leaves(inner)])
        if isinstance(part, spaces.Tuple):
            return spaces.Tuple(map(kept, part))
        return part if isinstance(part, ARRAY_SPACES) else spaces.Tuple(())

    are_arrays = [isinstance(leaf, ARRAY_SPACES) for (leaf,) in leaves(space)]
    return kept(space) if any(are_arrays) and not all(are_arrays) else space


def paths(space: Space) -> list[tuple[Any, ...]]:
    """The keys that lead to each leaf."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return [()]
    parts: Any = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    return [(stored_key(key), *path) for key, part in parts for path in paths(part)]


def left_out_notice(space: Space) -> list[str]:
    """A line on the parts that `readable` leaves out, if there are any."""
    kept = paths(readable(space))
    names = [
        f"{'.'.join(map(str, path))} ({type(leaf).__name__})"
        for path, (leaf,) in zip(paths(space), leaves(space), strict=True)
        if path not in kept
    ]
    return [f"Leaving out of the observations what no network can read: {', '.join(names)}."] if names else []


def meant_bounds(space: spaces.Box) -> tuple[np.ndarray, np.ndarray]:
    """In 64 bits, and infinite where a bound only stands for none, as the largest number of a wide dtype does."""
    dtype: Any = space.dtype
    largest = _LARGEST_MEANT_BOUND
    if dtype.kind == "f" or dtype.itemsize > 2:
        largest = min(largest, float(np.finfo(dtype).max if dtype.kind == "f" else np.iinfo(dtype).max))
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    return np.where(low > -largest, low, -np.inf), np.where(high < largest, high, np.inf)


def stacker(space: Space) -> Callable[[Sequence[Any]], Any]:
    """A function that copies a list of observations into one new batch."""
    if isinstance(space, ARRAY_SPACES):
        dtype = space.dtype
        return lambda observations: np.array(observations, dtype)

    def stack_leaf(leaf: Space, *values: Any) -> Any:
        return np.array(values, leaf.dtype) if isinstance(leaf, ARRAY_SPACES) else values

    return lambda observations: map_leaves(stack_leaf, space, *observations)


def pick(space: Space, batch: Any, index: int) -> Any:
    """One observation or action of a batch, as a copy."""
    return map_leaves(lambda _, leaf: leaf[index].copy() if hasattr(leaf, "copy") else leaf[index], space, batch)


def one_for_each_env(space: Space, actions: Any, num_envs: int) -> Any:
    """Tuple or Dict actions with a batch at each leaf, as a list. Any others stay as they are."""
    if not isinstance(space, spaces.Tuple | spaces.Dict) or not isinstance(actions, tuple | dict):
        return actions
    try:
        is_batch = all(x.shape == (num_envs, *leaf.shape) for leaf, x in leaves(space, actions))
    except (AttributeError, LookupError, TypeError):
        return actions
    return [pick(space, actions, index) for index in range(num_envs)] if is_batch else actions


def is_image(space: Space) -> bool:
    """Of bytes. Such an image is never standardised, and a replay holds it as planes."""
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3


def channel_axis(image_shape: Sequence[int]) -> int:
    return 0 if image_shape[0] < min(image_shape[1:]) else 2


def as_gymnasium_space(space: Any) -> Space:
    """Rebuild a space of the old `gym` package, which is known by its class names and fields."""
    if isinstance(space, Space):
        return space
    kinds = {cls.__name__ for cls in type(space).__mro__}
    if "Box" in kinds:
        return spaces.Box(np.asarray(space.low), np.asarray(space.high), dtype=space.dtype)
    if "Discrete" in kinds:
        return spaces.Discrete(int(space.n), start=int(getattr(space, "start", 0)))
    if "MultiDiscrete" in kinds:
        return spaces.MultiDiscrete(space.nvec)
    if "MultiBinary" in kinds:
        return spaces.MultiBinary(space.n)
    if "Dict" in kinds:
        return spaces.Dict([(key, as_gymnasium_space(part)) for key, part in space.spaces.items()])
    if "Tuple" in kinds:
        return spaces.Tuple([as_gymnasium_space(part) for part in space.spaces])
    raise UsageError(f"{space!r} is not a space that this package knows. Use one from gymnasium.spaces.")


def space_to_state(space: Any) -> State:
    if isinstance(space, spaces.Box):
        return {"type": "Box", "low": space.low, "high": space.high}
    if isinstance(space, spaces.Discrete):
        dtype = {} if space.dtype == np.int64 else {"dtype": np.dtype(space.dtype).name}
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start), **dtype}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "shape": list(space.shape)}
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "parts": [[stored_key(key), space_to_state(part)] for key, part in space.items()]}
    return {"type": "Tuple", "parts": [space_to_state(part) for part in space]}


def space_from_state(state: State) -> Space:
    match state["type"]:
        case "Box":
            return spaces.Box(state["low"], state["high"], dtype=state["low"].dtype)
        case "Discrete":
            dtype = {"dtype": state["dtype"]} if "dtype" in state else {}
            return spaces.Discrete(state["n"], start=state["start"], **dtype)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(state["nvec"], dtype=state["nvec"].dtype, start=state["start"])
        case "MultiBinary":
            return spaces.MultiBinary(state["shape"][0] if len(state["shape"]) == 1 else state["shape"])
        case "Dict":
            return spaces.Dict([(key, space_from_state(part)) for key, part in state["parts"]])
    return spaces.Tuple([space_from_state(part) for part in state["parts"]])


def layout(space: Any) -> str:
    """What a network depends on in a space, as short text: kinds and sizes, but no bounds."""
    if isinstance(space, spaces.Dict):
        return "Dict(" + ", ".join(f"{stored_key(key)}: {layout(part)}" for key, part in space.items()) + ")"
    if isinstance(space, spaces.Tuple):
        return "Tuple(" + ", ".join(map(layout, space)) + ")"
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return f"{'Box' if isinstance(space, spaces.Box) else 'MultiBinary'}{list(space.shape)}"
    if isinstance(space, spaces.Discrete):
        return str(spaces.Discrete(int(space.n), start=int(space.start)))  # whatever its dtype
    return str(space) if isinstance(space, spaces.MultiDiscrete) else type(space).__name__
