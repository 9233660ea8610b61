"""The numbers in an env's infos: successes, and the recent means of `info_keywords`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np


def success_in(info: Mapping[str, Any]) -> Any:
    """None where the env doesn't say. The maze envs of gymnasium-robotics use the second name."""
    return info.get("is_success", info.get("success"))


def is_success(info: Mapping[str, Any]) -> bool | None:
    """None unless the env says so with one number or boolean."""
    number = as_number(success_in(info))
    return None if number is None else number > 0


def as_number(value: Any) -> float | None:
    if isinstance(value, float | int | np.bool_ | Real):
        return float(value)
    if hasattr(value, "__array__") and (array := np.asarray(value)).size == 1 and array.dtype.kind in "biuf":
        return float(array.item())
    return None


def is_storable(value: Any) -> bool:
    """Whether a checkpoint can hold it."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_storable(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(is_storable, value))
    is_numeric = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"
    return is_numeric or value is None or isinstance(value, str | int | float)
