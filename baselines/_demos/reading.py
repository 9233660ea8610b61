"""The one reader of demonstrations."""

import os
import re
from pathlib import Path
from typing import Any

from baselines._arguments import PathLike
from baselines._demos import baselines_layout, minari_layout, own_layout
from baselines._demos.demonstrations import Demonstrations
from baselines._demos.npz import read_arrays
from baselines._demos.sizes import Declared
from baselines._errors import UsageError, install_hint


def read_demonstrations(path: PathLike) -> Demonstrations:
    """An .npz file of ours or of OpenAI Baselines, or the folder or id of a Minari dataset."""
    place = Path(path).expanduser()
    if not os.path.exists(place) and re.search(r"-v\d+$", place.name):
        place = minari_layout.folder_of_id(place)
        if not os.path.isdir(place):
            raise UsageError(
                f"There is no file {path}, and no Minari dataset in {place}. Fetch it with minari download, "
                f"which needs the minari extra. {install_hint('minari')}"
            )
    if os.path.isdir(place):
        return minari_layout.read(place)
    arrays, all_names = read_arrays(place, (*own_layout.NAMES, *baselines_layout.NAMES), _declared)
    if _is_of_baselines(arrays):
        return baselines_layout.from_arrays(arrays, str(place))
    if not arrays:
        raise UsageError(
            f"{place} holds no demonstrations: its arrays are {all_names[:10]}. Write a file with baselines record, "
            "or give obs and acs with an entry for each episode."
        )
    return own_layout.from_arrays(arrays, str(place))


def _is_of_baselines(arrays: dict[str, Any]) -> bool:
    return bool(arrays.keys() & {"obs", "acs"})


def _declared(arrays: dict[str, Any]) -> Declared:
    return (baselines_layout if _is_of_baselines(arrays) else own_layout).declared(arrays)
