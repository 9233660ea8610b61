"""Treating every observation as a dict, in which a plain one has the key None."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._envs.spaces import as_gymnasium_space, map_leaves

__all__ = ["copy_obs_dict", "dict_to_obs", "obs_space_info", "obs_to_dict"]


def obs_space_info(obs_space: Any) -> tuple[list[Any], dict[Any, Any], dict[Any, Any]]:
    """(keys, shapes, dtypes). A Tuple's keys are its positions, and a nested part has nested shapes and dtypes."""
    space = as_gymnasium_space(obs_space)
    parts: dict[Any, Any] = {None: space}
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = dict(space.items() if isinstance(space, spaces.Dict) else enumerate(space))
    shapes = {key: map_leaves(lambda leaf: leaf.shape, part) for key, part in parts.items()}
    dtypes = {key: map_leaves(lambda leaf: leaf.dtype, part) for key, part in parts.items()}
    return list(parts), shapes, dtypes


def obs_to_dict(obs: Any) -> dict[Any, Any]:
    return obs if isinstance(obs, dict) else {None: obs}


def dict_to_obs(obs_dict: Mapping[Any, Any]) -> Any:
    """The inverse of `obs_to_dict`."""
    return obs_dict[None] if list(obs_dict) == [None] else obs_dict


def copy_obs_dict(obs: Mapping[Any, Any]) -> dict[Any, Any]:
    """A copy that shares no array with `obs`."""
    return {key: _copy(part) for key, part in obs.items()}


def _copy(part: Any) -> Any:
    if isinstance(part, Mapping):
        return copy_obs_dict(part)
    return tuple(map(_copy, part)) if isinstance(part, tuple) else np.array(part)
