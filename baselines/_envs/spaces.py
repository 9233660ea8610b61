"""Walking, batching and storing spaces, nested ones included."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from baselines._errors import UsageError
from baselines._storage.state_file import State

ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_SMALLEST_UNPADDED_IMAGE = 36


def map_leaves(function: Callable[..., Any], space: Space, *values: Any) -> Any:
    """Call `function(leaf_space, *leaf_values)` for each leaf, and nest the results as the space is nested."""
    if isinstance(space, spaces.Dict):
        return {key: map_leaves(function, part, *(v[key] for v in values)) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map_leaves(function, part, *(v[i] for v in values)) for i, part in enumerate(space))
    return function(space, *values)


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


def stacker(space: Space) -> Callable[[Sequence[Any]], Any]:
    """A function that copies a list of observations into one new batch."""
    if isinstance(space, ARRAY_SPACES):
        dtype = space.dtype
        return lambda observations: np.array(observations, dtype)

    def stack_leaf(leaf: Space, *values: Any) -> Any:
        return np.array(values, leaf.dtype) if isinstance(leaf, ARRAY_SPACES) else values

    return lambda observations: map_leaves(stack_leaf, space, *observations)


def pick(space: Space, batch: Any, index: int) -> Any:
    """One observation of a batch, as a copy."""
    return map_leaves(lambda _, leaf: leaf[index].copy() if hasattr(leaf, "copy") else leaf[index], space, batch)


def is_image(space: Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3


def channel_axis(image_shape: Sequence[int]) -> int:
    return 0 if image_shape[0] < min(image_shape[1:]) else 2


def cnn_options_for(image_shapes: Sequence[Sequence[int]]) -> dict[str, Any]:
    """What the network cnn needs, beyond its defaults, to take such images."""
    options = {}
    if image_shapes and all(channel_axis(shape) == 0 for shape in image_shapes):
        options["data_format"] = "NCHW"
    if any(min(np.delete(shape, channel_axis(shape))) < _SMALLEST_UNPADDED_IMAGE for shape in image_shapes):
        options["pad"] = "SAME"
    return options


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
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "shape": list(space.shape)}
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "parts": [[key, space_to_state(part)] for key, part in space.items()]}
    return {"type": "Tuple", "parts": [space_to_state(part) for part in space]}


def space_from_state(state: State) -> Space:
    match state["type"]:
        case "Box":
            return spaces.Box(state["low"], state["high"], dtype=state["low"].dtype)
        case "Discrete":
            return spaces.Discrete(state["n"], start=state["start"])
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
        return "Dict(" + ", ".join(f"{key}: {layout(part)}" for key, part in space.items()) + ")"
    if isinstance(space, spaces.Tuple):
        return "Tuple(" + ", ".join(map(layout, space)) + ")"
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return f"{'Box' if isinstance(space, spaces.Box) else 'MultiBinary'}{list(space.shape)}"
    return str(space)
