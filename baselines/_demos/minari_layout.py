"""Minari datasets that are on the disk. Nothing is downloaded."""

import dataclasses
import json
import math
import os
from pathlib import Path
from typing import Any

from baselines._demos.demonstrations import Demonstrations, joined
from baselines._demos.episodes import recorded_episode
from baselines._demos.sizes import Declared
from baselines._envs.spaces import ARRAY_SPACES, leaves
from baselines._errors import UsageError, import_extra, install_hint

_COLUMNS = ("observations", "actions", "terminations", "truncations")


def folder_of_id(dataset_id: Path) -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets").expanduser() / dataset_id


def read(folder: Path) -> Demonstrations:
    data = folder / "data" if (folder / "data").is_dir() else folder
    try:
        metadata = json.loads((data / "metadata.json").read_bytes())
        # Minari would otherwise learn them by making the env, which imports whatever the file names.
        has_spaces = {"observation_space", "action_space"} <= metadata.keys()
    except (OSError, ValueError, AttributeError):
        has_spaces = False
    if not has_spaces:
        raise UsageError(
            f"{folder} is not a Minari dataset: it has no data/metadata.json that gives the spaces. Name an .npz "
            "file, or a dataset's folder or id."
        )
    minari = import_extra("minari", "minari", "Reading a Minari dataset")
    try:
        Declared(int(metadata["total_steps"]), 0, 0, int(metadata["total_episodes"])).check(str(folder))
        dataset = minari.MinariDataset(data)
        parts: Any = [leaf for (leaf,) in leaves(dataset.observation_space) if isinstance(leaf, ARRAY_SPACES)]
        row_bytes = sum(math.prod(part.shape) * part.dtype.itemsize for part in parts)
        steps, stored = int(dataset.total_steps), 0
        if metadata["data_format"] == "hdf5":
            steps, stored = _sizes_in_hdf5(data / "main_data.hdf5", len(dataset))
        # Observations are held as they are read, and joined as observations and as next observations.
        size = 3 * max(row_bytes * steps, stored)
        Declared(steps, steps * math.prod(dataset.action_space.shape or ()), size, len(dataset)).check(str(folder))
        episodes = [_episode(f"Episode {each.id} of {folder}", each) for each in dataset.iterate_episodes()]
    except UsageError:
        raise
    except ImportError as error:
        raise UsageError(f"Minari can't read {folder} ({error}). {install_hint('minari')}") from error
    except Exception as error:  # its storage libraries raise nearly anything
        raise UsageError(f"Minari can't read {folder} ({error!r}). Use another copy.") from error
    of_env = {"observation_space": dataset.observation_space, "action_space": dataset.action_space}
    return dataclasses.replace(joined(episodes, str(folder)), env_id=dataset.env_spec and dataset.env_spec.id, **of_env)


def _sizes_in_hdf5(file: Path, episodes: int) -> tuple[int, int]:
    """The steps and bytes by the arrays' own headers, which the metadata needn't agree with."""
    h5py = import_extra("h5py", "minari", "Reading a Minari dataset")

    def bytes_in(node: Any) -> int:
        return sum(map(bytes_in, node.values())) if isinstance(node, h5py.Group) else int(node.nbytes)

    steps = size = 0
    with h5py.File(file, "r") as opened:
        for group in (opened[f"episode_{index}"] for index in range(episodes)):
            steps += max(group["rewards"].size, *(len(group[name]) - 1 for name in _COLUMNS if _is_array(group[name])))
            size += bytes_in(group)
    return steps, size


def _is_array(node: Any) -> bool:
    return hasattr(node, "shape")


def _episode(name: str, data: Any) -> Demonstrations:
    is_terminal = bool(data.terminations[-1:].any())
    return recorded_episode(name, _by_key(data.observations), data.actions, data.rewards, is_terminal=is_terminal)


def _by_key(columns: Any) -> Any:
    if not isinstance(columns, dict | tuple):
        return columns
    return {key: _by_key(part) for key, part in (columns.items() if isinstance(columns, dict) else enumerate(columns))}
