"""Which runs are seeds of one method, and what to call it.

Runs on one env are the same method if all their resolved settings agree. Across envs, methods are matched by name. A
name holds only settings that differ within some env, and none that came from a preset, so presets split nothing.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from baselines._logs.curves import as_mapping, without_seed
from baselines._report.results import Result
from baselines._storage.metadata_file import recorded_flags
from baselines._sweep.jobs import BOOKKEEPING

_NOT_SETTINGS = {"alg", "env", "env_id", "seed", "comm", "render", "render_eval", *BOOKKEEPING}
_NOT_SETTINGS |= {
    "log_path",
    "save_path",
    "checkpoint_path",
    "checkpoint_freq",
    "resume",
    "play",
    "config",
    "evaluator",
}
_UNSET = "none"


@dataclass
class _Variant:
    """The runs of one algorithm on one env that share all settings."""

    runs: list[Result]
    settings: dict[str, str]
    chosen: set[str]
    """The settings that came from the user."""


def name_methods(results: Sequence[Result], top: str, group_by: str) -> None:
    """Set each run's `method`. `top` names the folder above all runs."""
    described = [result for result in results if result.metadata and group_by == "settings"]
    for runs in grouped(described, lambda run: run.metadata["algorithm"]):
        settings = {run.name: _settings(run) for run in runs}
        _mark_seeds_in_load_paths(runs, settings)
        envs = [_variants(on_env, settings) for on_env in grouped(runs, lambda run: run.env)]
        _name_variants(runs[0].metadata["algorithm"], envs)
    taken = {result.method for result in described}
    for result in results:
        if not result.method:
            path = result.name if group_by == "run" else without_seed(result.name, result.suffix)
            name = _without_env(path, result.env) or top or "runs"
            result.method = f"{name} (no metadata)" if name in taken else name


def versions_of_one_env(envs: Iterable[str]) -> list[list[str]]:
    """The ids of each env that has several, with the newest last."""
    found = defaultdict(list)
    for env in sorted(set(envs)):
        if match := re.fullmatch(r"(.+)-v(\d{1,9})", env):
            found[match[1]].append((int(match[2]), env))
    return [[env for _, env in sorted(versions)] for versions in found.values() if len(versions) > 1]


def merge_versions(results: Sequence[Result]) -> None:
    """Move each run to the newest version of its env that any run has."""
    newest = {old: ids[-1] for ids in versions_of_one_env(run.env for run in results) for old in ids[:-1]}
    for run in results:
        if run.env in newest:
            run.own_version, run.env = run.env, newest[run.env]


def grouped(items: Iterable[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _name_variants(algorithm: str, envs: list[list[_Variant]]) -> None:
    _forget_preset_num_env(envs)
    varied = {key for variants in envs for key in _differences(variants)}
    for variants in envs:
        for namesakes in grouped(variants, lambda variant: _name(algorithm, variant, varied & variant.chosen)):
            unexplained = _differences(namesakes)  # such as a preset that changed between two releases
            for variant in namesakes:
                for run in variant.runs:
                    run.method = _name(algorithm, variant, varied & variant.chosen | unexplained)


def _name(algorithm: str, variant: _Variant, keys: set[str]) -> str:
    return " ".join([algorithm, *(f"{key}={variant.settings[key]}" for key in sorted(keys & variant.settings.keys()))])


def _differences(variants: Sequence[_Variant]) -> set[str]:
    def values(key: str) -> set[str]:
        # A normaliser's options are no further difference from a run that has no normaliser.
        return {variant.settings.get(key, _UNSET) for variant in variants if key in variant.settings or "." not in key}

    return {key for variant in variants for key in variant.settings if len(values(key)) > 1}


def _forget_preset_num_env(envs: list[list[_Variant]]) -> None:
    """A command records --num_env even if a preset gave it. That shows as one value on each env that others lack."""
    values = [{variant.settings.get("num_env") for variant in variants} for variants in envs]
    shared = set.intersection(*values)
    if all(len(of_env - shared) == 1 for of_env in values):
        for variants in envs:
            for variant in variants:
                if variant.settings.get("num_env") not in shared:
                    variant.chosen.discard("num_env")


def _mark_seeds_in_load_paths(runs: Sequence[Result], settings: dict[str, dict[str, str]]) -> None:
    """Each seed may go on from its own earlier run, or all from one. The reading that joins more seeds wins."""
    loading = [run for run in runs if "load_path" in settings[run.name]]
    readings = {run.name: _readings(settings[run.name]["load_path"], run.seed) for run in loading}

    def seeds_by_reading(group: Sequence[Result]) -> Counter[str]:
        return Counter(path for path, _ in {(path, run.seed) for run in group for path in readings[run.name]})

    anywhere = seeds_by_reading(loading)
    for alike in grouped(loading, lambda run: (run.env, frozenset((settings[run.name] | {"load_path": ""}).items()))):
        here = seeds_by_reading(alike)
        for run in alike:  # one that joins no other goes by the other envs and methods
            seeds = here if any(here[path] > 1 for path in readings[run.name]) else anywhere
            settings[run.name]["load_path"] = max(readings[run.name], key=seeds.__getitem__)


def _readings(path: str, seed: int | None) -> list[str]:
    """The path as it is, then with one of its numbers as the seed, then with all that can be."""
    pattern = re.compile(rf"(?<=[-_/]){seed}(?=/|$)")
    singles = [f"{path[: match.start()]}<seed>{path[match.end() :]}" for match in pattern.finditer(path)]
    return [path, *singles, pattern.sub("<seed>", path)]


def _variants(runs: Sequence[Result], settings_by_run: dict[str, dict[str, str]]) -> list[_Variant]:
    """--preset may name a variant, but tells none apart: a run from another's config.yaml has the same values."""
    variants = []
    for alike in grouped(runs, lambda run: frozenset((settings_by_run[run.name] | {"preset": ""}).items())):
        settings = dict(set.intersection(*(set(settings_by_run[run.name].items()) for run in alike)))
        chosen = set(settings)
        for run in alike:  # a flag that only spells out the preset makes no other method
            if run.flags is not None:
                chosen &= _flags(run).keys() | ({"ranks"} if settings.get("ranks") != "1" else set())
        variants.append(_Variant(alike, settings, chosen))
    return variants


def _flags(run: Result) -> dict[str, str]:
    return {"wrappers" if name == "wrapper" else name: x for name, x in recorded_flags(run.flags or []).items()}


def _settings(run: Result) -> dict[str, str]:
    """Under the names of their flags."""
    metadata, options = run.metadata, as_mapping(run.metadata.get("options"))
    arguments, env = dict(as_mapping(metadata.get("arguments"))), as_mapping(metadata.get("env"))
    network = as_mapping(as_mapping(metadata.get("network")).get("policy"))
    settings = {
        **_flags(run),
        **(env and {"wrappers": None, **env}),
        **as_mapping(arguments.pop("network_kwargs", None)),
        **as_mapping(network.get("options")),
        **{"num_timesteps" if name == "total_timesteps" else name: value for name, value in arguments.items()},
        **{name: options.get(name) for name in ("bootstrap_time_limits", "target_return")},
        **{f"normalize.{key}": value for key, value in as_mapping(metadata.get("normalize")).items() if key != "gamma"},
        "normalize": bool(metadata.get("normalize")),
        "num_env": metadata.get("num_envs"),
        "ranks": metadata.get("ranks", 1),
    }
    texts = {name: _as_text(name, value, run) for name, value in settings.items() if name not in _NOT_SETTINGS}
    return {name: text for name, text in texts.items() if text != _UNSET}


def _as_text(name: str, value: Any, run: Result) -> str:
    if value is None:
        return _UNSET
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
    if name.endswith(("_path", "_file")):  # one method has its own data on each env
        text = re.sub(_env_pattern(run.env), "<env>", text)
    return "None" if text == _UNSET else text


def _without_env(name: str, env: str) -> str:
    name = re.sub(rf"[-_. ]?(?:{_env_pattern(env)})", "", name)
    return "/".join(filter(None, (part.strip("-_. ") for part in name.split("/"))))


def _env_pattern(env: str) -> str:
    """An env's name as a word of a path, in any case, with or without its namespace and version."""
    namespace, _, name = re.sub(r"(NoFrameskip)?-v\d+$", "", env).rpartition("/")
    start = f"(?:{re.escape(namespace)}[/+_])?" if namespace else ""
    return rf"(?i:(?<![^\W_]){start}{re.escape(name or env)}(?:NoFrameskip)?(?:-v\d+)?(?![^\W_]))"
