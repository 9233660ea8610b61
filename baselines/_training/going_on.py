"""Going on from earlier training: a model object as `load_path`, and the options that a run's folder brings."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from baselines._algorithms import Algorithm
from baselines._arguments import conform
from baselines._config import flag_text, read_config
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe
from baselines._storage.run_folder import CONFIG_FILE
from baselines._storage.state_file import State
from baselines._stored_settings import is_storable
from baselines._training import keywords


@dataclass(frozen=True, repr=False)
class GivenModel:
    """A model as it was when `learn` got it. Unlike a file, it is trusted with its env and networks."""

    state: State
    recipe: EnvRecipe | None
    network_keywords: dict[str, Any]
    """For networks that have no name."""
    layers: list[Any]
    """Those that the new run must leave alone."""

    @property
    def checksum(self) -> str:
        return hashlib.sha256(b"".join(array.tobytes() for array in self.state["weights"].values())).hexdigest()


def options_of_run(load_path: Any, algorithm: Algorithm, replaced: set[str]) -> tuple[dict[str, Any], list[str]]:
    """What was chosen for the run in this folder, as keywords, and the notices that say so."""
    file = Path(load_path).expanduser() / CONFIG_FILE if isinstance(load_path, str | os.PathLike) else None
    stored = read_config(file, as_text=True) if file and file.is_file() else {}
    if str(stored.get("alg")).rpartition(":")[2] != algorithm.name:
        return {}, []
    flags = keywords.algorithm_flags(algorithm) | {"num_env": keywords.SHARED_OPTIONS["num_env"]}
    names = flags.keys() - replaced - {*algorithm.budgets, "load_path", "load_replay", "mpi_rank_weight"}
    chosen = [name for name in (*_names(stored, "chosen"), "optimizer", "num_env") if name in names & stored.keys()]
    texts = {name: flag_text(stored[name]) for name in chosen if is_storable(flags[name])}
    try:
        values = {x: conform(x, keywords.parse_flag(x, texts[x], flags[x]), flags[x].annotation) for x in texts}
    except UsageError as error:
        raise UsageError(f"In {file}: {error}") from None
    notices = [f"As in {load_path}: {', '.join(f'{name}={text}' for name, text in texts.items())}."] if texts else []
    if lacking := [name for name in _names(stored, "needs") if name in names]:
        notices.append(f"Warning: {load_path} had {' and '.join(lacking)} from Python. Here the preset applies.")
    return values, notices


def _names(stored: Mapping[str, Any], key: str) -> list[str]:
    return list(map(str, stored[key])) if isinstance(stored.get(key), list) else []
