"""Going on from earlier training: a model object as `load_path`, and the settings that a run's folder brings."""

import hashlib
import math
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

OF_RUN = ("bootstrap_time_limits", "info_keywords", "eval_interval", "eval_episodes")
"""The run options that a folder brings."""
_OF_ONE_RUN = ("load_path", "encoder_path", "load_replay", "mpi_rank_weight")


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


@dataclass(frozen=True)
class EarlierSettings:
    values: dict[str, Any]
    """As keywords, with `preset`."""
    defaults: set[str]
    """Those that nobody chose."""
    notice: str


def settings_of_run(load_path: Any, algorithm: Algorithm, replaced: set[str], actors: int) -> EarlierSettings | None:
    """None unless `load_path` is the folder of a run of this algorithm. The new run's `actors` share its envs."""
    file = Path(load_path).expanduser() / CONFIG_FILE if isinstance(load_path, str | os.PathLike) else None
    stored = read_config(file, as_text=True) if file and file.is_file() else {}
    if str(stored.get("alg")).rpartition(":")[2] != algorithm.name:
        return None
    flags = keywords.algorithm_flags(algorithm) | {x: keywords.SHARED_OPTIONS[x] for x in ("num_env", "preset")}
    flags |= {name: keywords.RUN_OPTIONS[name] for name in OF_RUN if "eval" not in name or "eval_env" not in stored}
    names = flags.keys() - replaced - {*algorithm.budgets, *_OF_ONE_RUN}
    names -= {"actors", "central_inference"} & set(algorithm.actor_options)
    texts = {name: flag_text(value) for name, value in stored.items() if name in names and is_storable(flags[name])}
    try:
        values = {x: conform(x, keywords.parse_flag(x, texts[x], flags[x]), flags[x].annotation) for x in texts}
        if "num_env" in values and algorithm.actor_options:
            earlier = keywords.parse_flag("actors", flag_text(stored.get("actors") or 0), flags["actors"])
            values["num_env"] = math.ceil(values["num_env"] * max(earlier, 1) / max(actors, 1))
    except UsageError as error:
        raise UsageError(f"In {file}: {error}") from None
    if lacking := [name for name in _names(stored, "needs") if name in names]:
        raise UsageError(
            f"The run in {load_path} had {' and '.join(lacking)} from Python or for each rank, which no file can hold. "
            "Give a value, or pass preset=True to take all that is left out from the preset."
        )
    notice = f"Settings that you didn't give come from {file}."
    return EarlierSettings(values, values.keys() - set(_names(stored, "chosen")), notice)


def _names(stored: Mapping[str, Any], key: str) -> list[str]:
    return list(map(str, stored[key])) if isinstance(stored.get(key), list) else []
