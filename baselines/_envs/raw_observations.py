"""Observations as a caller gives them to a model."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from baselines._envs.spaces import layout, leaves, map_leaves
from baselines._errors import UsageError


def with_gaps(space: Space, parts: Any) -> Any:
    """`parts` of the readable space, with None for what that leaves out."""
    if isinstance(space, spaces.Dict):
        return {key: with_gaps(part, (parts or {}).get(key)) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(with_gaps(part, parts[index] if parts else None) for index, part in enumerate(space))
    return parts


def checked_arrays(space: Space, obs: Any) -> tuple[Any, bool]:
    """One observation or a batch as arrays, and whether it was one."""
    try:
        arrays = map_leaves(lambda _, part: np.asarray(part), space, obs)
    except (LookupError, TypeError, ValueError) as error:
        lack = f" without {error}" if isinstance(error, KeyError) else ""
        raise _wrong_observation(space, f"a {type(obs).__name__}{lack}") from None
    batch_shapes = set()
    for leaf, array in leaves(space, arrays):
        batch_rank = array.ndim - len(leaf.shape)
        if batch_rank not in (0, 1) or array.shape[batch_rank:] != leaf.shape or array.dtype.kind not in "biuf":
            raise _wrong_observation(space, f"{array.dtype} of shape {array.shape}")
        # The sum of squares is the quickest test, but it may also overflow.
        if array.dtype.kind == "f" and not math.isfinite(np.vdot(array, array)) and not np.isfinite(array).all():
            raise UsageError(
                f"The observation holds {array[~np.isfinite(array)][0]}, so no action follows from it. Check the env."
            )
        batch_shapes.add(array.shape[:batch_rank])
    if len(batch_shapes) > 1:
        raise _wrong_observation(space, "parts with different batch sizes")
    return arrays, batch_shapes == {()}


def _wrong_observation(space: Space, found: str) -> UsageError:
    return UsageError(
        f"Expected one observation of {layout(space)} or a batch of them, but got {found}. "
        "Note that Gymnasium's reset returns (obs, info)."
    )
