"""The one reader of demonstrations."""

import os
import re
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from baselines._arguments import PathLike
from baselines._demos import baselines_layout, minari_layout, own_layout, sb2_layout
from baselines._demos.demonstrations import Demonstrations
from baselines._demos.episodes import length_of
from baselines._demos.npz import read_arrays
from baselines._demos.sizes import Declared
from baselines._errors import UsageError, install_hint


def read_demonstrations(path: PathLike, needs_actions: bool = True) -> Demonstrations:
    """An .npz file of ours, of OpenAI Baselines or of Stable-Baselines 2, or the folder or id of a Minari dataset.

    Without `needs_actions`, a file of ours may have none. Each step's action then holds no numbers.
    """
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
    arrays, all_names = read_arrays(place, (*own_layout.NAMES, *baselines_layout.NAMES, *sb2_layout.NAMES), _declared)
    if not arrays:
        raise UsageError(
            f"{place} holds no demonstrations: its arrays are {all_names[:10]}. Write a file with baselines record, "
            "or give obs and acs with an entry for each episode."
        )
    if not needs_actions and _layout_of(arrays) is own_layout and "actions" not in arrays:
        steps = [length_of(array) for name, array in arrays.items() if name.partition("/")[0] == "observations"]
        arrays["actions"] = np.empty((max(steps, default=0), 0), np.float32)
    return _layout_of(arrays).from_arrays(arrays, str(place))


def _layout_of(arrays: dict[str, Any]) -> ModuleType:
    if "obs" in arrays and "acs" not in arrays and arrays.keys() & {"actions", "episode_starts"}:
        return sb2_layout
    return baselines_layout if arrays.keys() & {"obs", "acs"} else own_layout


def _declared(arrays: dict[str, Any]) -> Declared:
    return _layout_of(arrays).declared(arrays)
