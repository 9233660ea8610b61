"""Which runs are seeds of one method, and what to call it.

Runs on one env are the same method if all their resolved settings agree. Across envs, methods are matched by name. A
name holds only settings that differ within some env, and none that came from a preset, so presets split nothing.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from baselines._flags import parse_unknown_args
from baselines._logs.curves import SEED_IN_NAME, as_mapping
from baselines._report.results import Result
from baselines._sweep.jobs import BOOKKEEPING

_NOT_SETTINGS = {"alg", "env", "env_id", "seed", "comm", "render", "render_eval", *BOOKKEEPING}
_NOT_SETTINGS |= {"log_path", "save_path", "checkpoint_path", "checkpoint_freq", "resume", "play"}
_UNSET = "none"


@dataclass
class _Variant:
    """The runs of one algorithm on one env that share all settings."""

    runs: list[Result]
    settings: dict[str, str]
    chosen: set[str]
    """The settings that came from the user."""


def name_methods(results: Sequence[Result], top: str, by_folder: bool) -> None:
    """Set each run's `method`. `top` names the folder above all runs."""
    described = [] if by_folder else [result for result in results if result.metadata]
    for runs in grouped(described, lambda run: run.metadata["algorithm"]):
        _name_variants(
            runs[0].metadata["algorithm"], [_variants(on_env) for on_env in grouped(runs, lambda run: run.env)]
        )
    taken = {result.method for result in described}
    for result in results:
        if not result.method:
            name = _without_seed_and_env(result.name, result.env) or top or "runs"
            result.method = f"{name} (no metadata)" if name in taken else name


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


def _variants(runs: Sequence[Result]) -> list[_Variant]:
    variants = []
    for alike in grouped(runs, lambda run: frozenset(_settings(run).items())):
        settings = _settings(alike[0])
        chosen = set(settings)
        for run in alike:  # a flag that only spells out the preset makes no other method
            if run.flags is not None:
                chosen &= parse_unknown_args(run.flags).keys() | ({"ranks"} if settings.get("ranks") != "1" else set())
        variants.append(_Variant(alike, settings, chosen))
    return variants


def _settings(run: Result) -> dict[str, str]:
    """Under the names of their flags."""
    metadata, options = run.metadata, as_mapping(run.metadata.get("options"))
    arguments = dict(as_mapping(metadata.get("arguments")))
    network = as_mapping(as_mapping(metadata.get("network")).get("policy"))
    settings = {
        **parse_unknown_args(run.flags or []),
        **as_mapping(metadata.get("env")),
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
    if name == "load_path":  # and each seed may go on from its own earlier run
        text = re.sub(rf"(?<=[-_/]){run.seed}(?=/|$)", "<seed>", text)
    return "None" if text == _UNSET else text


def _without_seed_and_env(name: str, env: str) -> str:
    name = re.sub(rf"[-_. ]?(?:{_env_pattern(env)})", "", SEED_IN_NAME.sub("", name))
    return "/".join(filter(None, (part.strip("-_. ") for part in name.split("/"))))


def _env_pattern(env: str) -> str:
    """An env's name as a word of a path, in any case, with or without its namespace and version."""
    namespace, _, name = re.sub(r"(NoFrameskip)?-v\d+$", "", env).rpartition("/")
    start = f"(?:{re.escape(namespace)}[/+_])?" if namespace else ""
    return rf"(?i:(?<![^\W_]){start}{re.escape(name or env)}(?:NoFrameskip)?(?:-v\d+)?(?![^\W_]))"
