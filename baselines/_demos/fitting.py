"""Checking demonstrations against an env, and giving them its shapes and types."""

import dataclasses
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._demos.demonstrations import Demonstrations, arrays_in, pieces_of, rows_of
from baselines._demos.sizes import ADVICE
from baselines._entrance.spec import EnvSpec
from baselines._envs.coding import flattened
from baselines._envs.spaces import layout, leaves
from baselines._errors import UsageError
from baselines._memory import check_memory


class _MisfitError(Exception):
    pass


def check_array_actions(spec: EnvSpec, user: str) -> None:
    if isinstance(spec.action_space, spaces.Tuple | spaces.Dict):
        raise UsageError(
            f"{user} can't take {type(spec.action_space).__name__} actions, since demonstrations hold one array of "
            "actions. Wrap the env so that it takes Box, Discrete, MultiDiscrete or MultiBinary ones."
        )


def fitted(demos: Demonstrations, spec: EnvSpec) -> Demonstrations:
    """The same steps as the env would give and take them. Box actions are clipped, as the env's would be."""
    check_array_actions(spec, "Learning from demonstrations")
    space = spec.observation_space
    unflattened = spec._unflattened if isinstance(demos.observations, Mapping) else None

    def observations(tree: Any) -> Any:
        if tree is not None and unflattened is not None:
            tree = _flattened(unflattened, _fit(unflattened, tree), demos.source)
        return None if tree is None else _fit(space, tree)

    kind, expected = "observations", space
    try:
        before, after = observations(demos.observations), observations(demos.next_observations)
        kind, expected = "actions", spec.action_space
        if _is_discrete(demos) and isinstance(expected, spaces.Box) and expected.dtype.kind == "f":
            raise _MisfitError("discrete ones")
        actions = _nested_as(expected, _fit(expected, demos.actions))
    except _MisfitError as error:
        origin = f" They were recorded on {demos.env_id}." if demos.env_id else ""
        raise UsageError(
            f"{demos.source} doesn't fit this env, whose {kind} are {layout(expected)}: it has {error}.{origin} "
            "Train on the env that the demonstrations come from."
        ) from None
    if isinstance(expected, spaces.Box):
        actions = np.clip(actions, expected.low, expected.high)
    return dataclasses.replace(demos, observations=before, next_observations=after, actions=actions)


def encoded(spec: EnvSpec, observations: Any, is_raw: bool = False) -> np.ndarray:
    """Fitted observations as networks take them, by the normaliser's present statistics unless they stay raw."""
    nested = _nested_as(spec.observation_space, observations)
    return spec.observations.encode(nested) if is_raw else spec.encode_raw(nested)[0]


def observe_all(spec: EnvSpec, observations: Any) -> None:
    """Add fitted observations to the normaliser's statistics, if there is one."""
    if spec.normalizer is not None:
        for rows in pieces_of(observations):
            spec.normalizer._observe(_nested_as(spec.observation_space, rows_of(observations, rows)))
        spec.normalizer._widen_constants()


def checksum_of(space: Any, observations: Any) -> int:
    """The CRC of the values in the space's dtypes, whichever they are held in."""
    checksum = 0
    for (leaf,), array in zip(leaves(space), arrays_in(observations), strict=True):
        for rows in pieces_of(array):
            checksum = zlib.crc32(np.ascontiguousarray(array[rows], leaf.dtype).data, checksum)
    return checksum


def _is_discrete(demos: Demonstrations) -> bool:
    """Most files name no space. A Box's actions have an axis of their own, or at least are floats."""
    if demos.action_space is not None:
        return not isinstance(demos.action_space, spaces.Box)
    return demos.actions.ndim == 1 and demos.actions.dtype.kind != "f"


def _flattened(space: Any, tree: Any, source: str) -> np.ndarray:
    """As the env flattens its Dict, but in the smallest dtype that holds all its parts."""
    width, arrays = spaces.flatdim(space), arrays_in(tree)
    dtype = min(np.result_type(*arrays), np.dtype(np.float32), key=lambda kind: (kind.itemsize, kind.kind != "f"))
    check_memory(len(arrays[0]) * width * dtype.itemsize, f"Flattening {source}", ADVICE)
    flat = np.empty((len(arrays[0]), width), dtype)
    for rows in pieces_of(flat):
        flat[rows] = flattened(space, _nested_as(space, rows_of(tree, rows)))
    return flat


def _nested_as(space: Any, tree: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _nested_as(part, tree[str(key)]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_nested_as(part, tree[str(index)]) for index, part in enumerate(space))
    return tree.astype(space.dtype, copy=False)


def _fit(space: Any, tree: Any) -> Any:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        if isinstance(tree, Mapping):
            raise _MisfitError(f"dicts of {', '.join(tree)}")
        return _fit_array(space, tree)
    parts: dict[str, Any] = {
        str(key): part for key, part in (space.items() if isinstance(space, spaces.Dict) else enumerate(space))
    }
    if not isinstance(tree, Mapping) and _is_flattened(space, tree):
        pieces = np.split(tree, np.cumsum([spaces.flatdim(part) for part in parts.values()])[:-1], axis=1)
        tree = {key: piece.reshape(-1, *parts[key].shape) for key, piece in zip(parts, pieces, strict=True)}
    if not isinstance(tree, Mapping):
        if isinstance(space, spaces.Dict) or tree.shape[1:2] != (len(parts),):
            raise _MisfitError(f"arrays of shape {tree.shape[1:]}")
        tree = {key: tree[:, int(key)] for key in parts}
    if missing := [key for key in parts if key not in tree]:
        raise _MisfitError(f"no part {missing[0]}")
    return {key: _fit(part, tree[key]) for key, part in parts.items()}


def _is_flattened(space: Any, array: np.ndarray) -> bool:
    """As the command line does to a goal env's observations for every algorithm but her."""
    has_only_boxes = isinstance(space, spaces.Dict) and all(isinstance(part, spaces.Box) for part in space.values())
    return has_only_boxes and array.shape[1:] == (spaces.flatdim(space),)


def _fit_array(space: Any, array: np.ndarray) -> np.ndarray:
    if [size for size in array.shape[1:] if size != 1] != [size for size in space.shape if size != 1]:
        raise _MisfitError(f"arrays of shape {array.shape[1:]}")
    array = array.reshape(len(array), *space.shape)
    for rows in pieces_of(array) if space.dtype.kind != "f" else ():
        piece, (low, high) = array[rows], _bounds(space)
        is_valid = (piece >= low) & (piece <= high)
        if piece.dtype.kind == "f":
            is_valid &= piece == np.rint(piece)
        if not is_valid.all():
            raise _MisfitError(f"the value {piece[~is_valid][0]}")
    # A smaller dtype is kept, and only the rows of a batch are converted.
    return array if array.itemsize < space.dtype.itemsize else array.astype(space.dtype, copy=False)


def _bounds(space: Any) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.MultiBinary):
        return 0, 1
    return space.start, space.start + (space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1
