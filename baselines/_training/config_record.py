"""The config.yaml that repeats a run."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from baselines._algorithms import FOR_IMAGES
from baselines._arguments import conform, is_path, is_plain
from baselines._config import read_config, reads_back, write_config
from baselines._entrance.spec import find_normalizer
from baselines._envs.ids import FAMILIES, family_of
from baselines._errors import UsageError
from baselines._formulas import Formula
from baselines._storage.metadata_file import read_metadata
from baselines._storage.run_folder import CONFIG_FILE, set_aside
from baselines._stored_settings import is_storable
from baselines._training.configs import earlier_budgets_in
from baselines._training.keywords import RUN_OPTIONS, SHARED_OPTIONS
from baselines._training.repeating import EndOfStage
from baselines._training.setup import Setup

_HEADING = "The settings of this run. To repeat it: baselines"
_NOT_RECORDED = ("log_path", "save_path", "resume", "progress", "config", "options", "preset", "network_kwargs")
_OF_ENV = ("env", "env_type", "env_kwargs", "wrappers", "frame_stack", "gamestate", "num_env", "normalize")
_NOTES = {
    "chosen": "what was asked for. The rest came from presets and defaults.",
    "needs": "what no file can hold. Pass it again, as in learn(config=..., {needs[0]}=...).",
    "ranks": "start it with mpiexec -n {ranks}.",
    "earlier_budgets": "the run was extended, which a repeat does at the same steps. Another num_timesteps skips that.",
    "seed_env": "the env kept the seed that its owner gave it, so seed it as you did then.",
    "max_seconds": "the clock ends this run, so a repeat may end at another step.",
}


class _Unwritable:
    """Stands for a value that no file can hold."""


def record_config(setup: Setup, folder: Path, is_exact: bool) -> None:
    """Every rank calls it, when a run starts or resumes. `is_exact` says that a resume lost nothing."""
    ranks = setup.communicator
    earlier = ranks.broadcast(_earlier(setup, folder) if ranks.is_root and setup.resumed_at is not None else {})
    own, *others = ranks.gather(_settings(setup, earlier))
    if not ranks.is_root:
        return
    names = dict.fromkeys(name for settings in (own, *others) for name in settings)
    differing = [x for x in names if x not in RUN_OPTIONS and any(repr(y.get(x)) != repr(own.get(x)) for y in others)]
    needs = [name for name in names if name in differing or own.get(name) is _Unwritable]
    values = {name: value for name, value in own.items() if name not in needs}
    needs += [name for name in earlier.get("needs", ()) if name not in needs and name not in values]
    given = [name for name in values if name in setup.given and name not in (*SHARED_OPTIONS, *RUN_OPTIONS)]
    is_exact = is_exact and (setup.resumed_at is None or setup.files.earlier.get("ranks", ranks.size) == ranks.size)
    record = {
        "load_sha256": "load_path" in values and read_metadata(folder).get("load_sha256"),
        "ranks": setup.job_size > 1 and setup.job_size,
        "earlier_budgets": _earlier_budgets(setup, earlier),
        "inexact": earlier.get("inexact") if is_exact else f"its resume at step {setup.resumed_at} was inexact",
        "needs": needs,
    }
    values |= {name: value for name, value in record.items() if value} | {"chosen": earlier.get("chosen", given)}
    notes = [
        f"{name}: {note.format(**values)}"
        for name, note in _NOTES.items()
        if values.get(name, 0) is False or values.get(name)
    ]
    if (file := folder / CONFIG_FILE).exists() and not _is_ours(file):
        set_aside(folder, [file])
    command = "pretrain" if setup.algorithm.name in FOR_IMAGES else "train"
    write_config(file, values, "\n".join([f"{_HEADING} {command} --config=<this file>", *notes]))


def _settings(setup: Setup, earlier: dict[str, Any]) -> dict[str, Any]:
    algorithm, arguments = setup.algorithm, setup.settled
    of_run = {
        name: x for name, x in vars(setup.options).items() if name in RUN_OPTIONS and x != RUN_OPTIONS[name].default
    }
    of_run["callbacks"] = [x for x in setup.options.callbacks if not isinstance(x, EndOfStage)]
    of_run = {name: x for name, x in of_run.items() if not (isinstance(x, list) and not x) or name == "log_format"}
    if setup.recipe and of_run.get("eval_env") == setup.recipe.env_id and "eval_env" not in arguments:
        del of_run["eval_env"]  # so that it follows another --env
        of_run["eval_episodes"] = setup.options.eval_episodes
    elif "eval_env" not in of_run:
        of_run.pop("eval_episodes", None)
    found = {"network": arguments["network"], **arguments["network_kwargs"], **arguments}
    found |= {name: x for name, x in sorted(setup.asked.items()) if name not in found} | of_run

    values = {
        "alg": algorithm.name if algorithm.is_ours else f"{algorithm.module}:{algorithm.name}",
        **(_of_env(setup, earlier) if setup.env is not None else {}),
        "num_timesteps": arguments["total_timesteps"] or 0,
        "seed": setup.seed,
        "preset": False,
    }
    for name, value in found.items():
        option = algorithm.options.get(name) or SHARED_OPTIONS.get(name)
        is_usual = option and (option.default is None or name in SHARED_OPTIONS) and value is option.default
        is_usual = is_usual or (name in SHARED_OPTIONS and is_plain(value) and value == SHARED_OPTIONS[name].default)
        if name in (*values, *_NOT_RECORDED, *_OF_ENV, "total_timesteps") or is_usual:
            continue
        if name == "load_path" and name in earlier.get("needs", ()):
            values[name] = _Unwritable
        elif option and is_path(option) and isinstance(value, str | os.PathLike):
            if is_storable(option):  # a resume may be started in another folder
                values[name] = earlier.get(name) if name == "load_path" and name in earlier else _absolute(value)
        elif (written := _written(value)) is not _Unwritable or name in setup.given or name in of_run:
            values[name] = list(written) if option and isinstance(written, tuple) else written
        elif name in earlier or name in earlier.get("needs", ()):
            values[name] = earlier.get(name, _Unwritable)
        elif not (option and value is option.default) and setup.load_path is None:
            values["preset"] = True  # only the preset has that object
    return values


def _of_env(setup: Setup, earlier: dict[str, Any]) -> dict[str, Any]:
    recipe, added, has_start = setup.recipe, setup.recipe or setup.wrapping, setup.load_path is not None
    values: dict[str, Any] = {"env": recipe.env_id if recipe else _Unwritable}
    if recipe:
        if recipe.withheld_module and ":" not in recipe.env_id:
            values["env"] = f"{recipe.withheld_module}:{recipe.env_id}"
        if recipe.env_type in (*FAMILIES, "other") and recipe.env_type != family_of(recipe.env_id):
            values["env_type"] = recipe.env_type
        if recipe.env_kwargs:
            is_held = is_plain(recipe.env_kwargs) and reads_back("env_kwargs", recipe.env_kwargs)
            values["env_kwargs"] = recipe.env_kwargs if is_held else _Unwritable
        if recipe.gamestate:
            values["gamestate"] = recipe.gamestate
        is_env_scale = "reward_scale" not in setup.algorithm.options and setup.algorithm.uses_rewards
        if is_env_scale and (recipe.reward_scale != 1 or "reward_scale" in setup.asked):
            values["reward_scale"] = recipe.reward_scale
    wrappers = added.wrappers if added else ()
    if wrappers or (has_start and (recipe or "wrappers" in setup.asked)):
        values["wrappers"] = _Unwritable if any(x.is_nameless for x in wrappers) else [x.text for x in wrappers]
    if added and (added.frame_stack > 1 or has_start):
        values["frame_stack"] = added.frame_stack
    normalize = setup.settled["normalize"] if setup.algorithm.plays_games else find_normalizer(setup.env) is not None
    values |= {"num_env": setup.num_env, "normalize": normalize}
    return values | ({} if earlier.get("seed_env", setup.seeds_env or bool(earlier)) else {"seed_env": False})


def _written(value: Any) -> Any:
    from baselines._tensor.activations import by_name

    if hasattr(value, "item") and getattr(value, "shape", None) == ():
        value = value.item()
    if callable(value) and isinstance(name := by_name(value), str):
        return f"keras.activations.{name}"
    return value if is_plain(value) or isinstance(value, Formula) else _Unwritable


def _earlier_budgets(setup: Setup, earlier: dict[str, Any]) -> list[dict[str, Any]]:
    """Each that holds for some of the steps up to the checkpoint, and that differs from the next."""
    if setup.resumed_at is None:
        return []

    def budgets(arguments: dict[str, Any]) -> dict[str, Any]:
        own = {name: arguments[name] for name in setup.algorithm.budgets if arguments.get(name)}
        return {"num_timesteps": arguments.get("total_timesteps") or 0, **own}

    stages = [
        *earlier.get("earlier_budgets", []),
        {"until": setup.resumed_at, **budgets(setup.files.earlier_arguments)},
    ]
    kept: list[dict[str, Any]] = []
    for stage in stages:
        if (until := min(stage["until"], setup.resumed_at)) > (kept[-1]["until"] if kept else 0):
            kept.append(stage | {"until": until})
    return kept[:-1] if kept and kept[-1] == {"until": setup.resumed_at, **budgets(setup.settled)} else kept


def _earlier(setup: Setup, folder: Path) -> dict[str, Any]:
    """What the run recorded before this resume."""
    with contextlib.suppress(UsageError, OSError):
        if _is_ours(folder / CONFIG_FILE):
            values = read_config(folder / CONFIG_FILE)
            needs = conform("needs", values.get("needs", []), Sequence[str])
            return values | {"needs": needs, "earlier_budgets": earlier_budgets_in(values, setup.algorithm)}
    return {}


def _is_ours(file: Path) -> bool:
    return _HEADING.encode() in file.read_bytes()[:200]


def _absolute(path: Any) -> str:
    return os.path.abspath(os.path.expanduser(path))
