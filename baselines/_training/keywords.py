"""The keywords of a `learn()`: which there are, which a file may choose, and what the presets give."""

import collections.abc
import contextlib
import dataclasses
import inspect
import math
import re
import typing
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from gymnasium import spaces

from baselines._algorithms import Algorithm
from baselines._arguments import Option, alternatives, options_of, takes_any_keyword
from baselines._entrance.spec import EnvSpec
from baselines._envs.ids import preset_family
from baselines._envs.images import cnn_options_for, network_for
from baselines._envs.normalizer import is_normalized
from baselines._envs.spaces import leaves
from baselines._errors import UsageError
from baselines._flag_values import parse_value
from baselines._formulas import Formula
from baselines._stored_settings import stored_keywords
from baselines._training.options import RunOptions
from baselines._training.shared_options import SharedOptions

RUN_OPTIONS, SHARED_OPTIONS = options_of(RunOptions), options_of(SharedOptions)
RATE_NAME = re.compile(r"(^|_)(?<!dual_)(?<!curiosity_)(lr|stepsize)$")
"""Finds the options that are a network's learning rate."""
MODES = ("hindsight", "self_play")
"""Options that bring a preset of their own."""
_SHARED_FLAGS = ("load_path", "load_replay", "optimizer", "weight_decay", "mpi_rank_weight")
# These have flags of their own, or take objects that no text can describe.
_NOT_FLAGS = {*SHARED_OPTIONS, "log_path", "callbacks"} - {*_SHARED_FLAGS, "reward_scale"}
_FEW_INPUTS, _FEW_ACTIONS = 32, 4
_NORMALIZER_EPSILON = 1e-20  # VecNormalize's own would outweigh the variance of anything under 1e-4


def set_in(options: RunOptions) -> dict[str, Any]:
    """Those of its fields that don't have their default."""
    return {
        name: x for name, option in RUN_OPTIONS.items() if (x := getattr(options, name)) not in (option.default, [])
    }


def run_flags() -> dict[str, Option]:
    flags = _usable(RUN_OPTIONS)
    flags["eval_env"] = dataclasses.replace(flags["eval_env"], annotation=str | None)
    return flags


def algorithm_flags(algorithm: Algorithm) -> dict[str, Option]:
    own = {name: option for name, option in _usable(algorithm.options).items() if name not in RUN_OPTIONS}
    shared = {name: SHARED_OPTIONS[name] for name in _SHARED_FLAGS}
    return own | shared | {name: own[name] for name in own.keys() & {"weight_decay"}}  # it may have its own default


def network_flags(network: str) -> dict[str, Option]:
    from baselines.common.models import get_network_builder

    return _usable(options_of(get_network_builder(network)))


def known_flags(algorithm: Algorithm, networks: Collection[str]) -> tuple[dict[str, Option], bool]:
    """Those of the run, the algorithm and the networks, and whether a network takes any others too."""
    from baselines.common.models import get_network_builder

    known = {name: option for network in networks for name, option in network_flags(network).items()}
    is_open = any(takes_any_keyword(get_network_builder(network)) for network in networks)
    return known | algorithm_flags(algorithm) | run_flags(), is_open


def parse_flag(name: str, text: str, option: Option | None = None) -> Any:
    annotation = option.annotation if option else Any
    if annotation is Any:
        if text.startswith(("tf.", "keras.")):
            from baselines._tensor.activations import function_named

            return function_named(text)
        if name.endswith(("_path", "_file", "_dir")):
            return text
    value = parse_value(f"--{name}", text, annotation)
    wants_int = annotation is Any and option is not None and type(option.default) is int
    return int(value) if wants_int and isinstance(value, float) and value.is_integer() else value


def keywords_from_file(values: Mapping[str, Any], algorithm: Algorithm, network: str | None) -> dict[str, Any]:
    """Those of a file's values that are flags of the run, the algorithm or the network, and that it may choose."""
    known, is_open = known_flags(algorithm, [network] if network else [])
    others = values.keys() - _NOT_FLAGS - algorithm.options.keys() if is_open else ()
    return stored_keywords(values, {name: Option(name, Any, None, "") for name in others} | known)


def revived(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values of metadata.json, which has a schedule's source and an activation's <name>. Other objects are left out."""
    from baselines._tensor.activations import function_named

    found: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, str) and value.startswith("lambda "):
            found[name] = Formula(value)
        elif isinstance(value, str) and (match := re.fullmatch("<(.+)>", value)):
            with contextlib.suppress(UsageError):
                found[name] = function_named(match[1])
        elif name != "optimizer" or not isinstance(value, dict):
            found[name] = value
    return found


def learn_preset(
    algorithm: Algorithm, family: str, spec: EnvSpec | None = None, given: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Where the family has none of its own, the spaces of `spec` may choose a variant of the preset other.

    Where hindsight or self_play is `given`, the preset with_hindsight or with_self_play goes on top.
    """
    offered = getattr(algorithm.presets, "__all__", ())
    family = preset_family(family, offered)
    if family == "other" and spec is not None:
        family = next((name for name in _variants_for(spec) if name in offered), family)
    preset: dict[str, Any] = getattr(algorithm.presets, family, dict)()
    for option in filter((given or {}).get, MODES):
        preset |= getattr(algorithm.presets, f"with_{option}", dict)()
    return preset


def network_and_preset(
    algorithm: Algorithm,
    chosen: Mapping[str, Any],
    preset: dict[str, Any],
    images: Sequence[Sequence[int]],
    default: Any = None,
    keeps_options: bool = False,
) -> tuple[Any, dict[str, Any]]:
    """The network to use, and the preset without the options of another unless it `keeps_options`."""
    network = chosen.get("network", preset.get("network", default))
    network = network_for(images) if network in (None, inspect.Parameter.empty) else network
    if "network" not in chosen and network == "cnn":
        preset = cnn_options_for(images) | preset
    meant_for = preset.get("network", "mlp")
    if network != meant_for and isinstance(meant_for, str) and not keeps_options:
        of_other = network_flags(meant_for).keys() - algorithm.options.keys()
        preset = {name: value for name, value in preset.items() if name not in of_other}
    return network, preset


def without_halves(preset: dict[str, Any], algorithm: Algorithm, given: Collection[str]) -> dict[str, Any]:
    """Of options that the presets have `SET_TOGETHER`, a caller who gives one gets the defaults of the others."""
    together = getattr(algorithm.presets, "SET_TOGETHER", ())
    is_broken = any(name in given for name in together)
    return {name: value for name, value in preset.items() if not (is_broken and name in together)}


def network_preset(network: Any) -> dict[str, Any]:
    """What a stock network needs of the run, in order to be the one of its paper."""
    name = network if isinstance(network, str) else getattr(network, "_origin", [None])[0]
    return {"normalize": True, "weight_decay": 0.01} if name == "simba" else {}


def env_preset(algorithm: Algorithm, family: str) -> dict[str, Any]:
    """num_env and normalize. An algorithm with no word on those gets its envs normalised."""
    presets = getattr(algorithm.presets, "ENV_PRESETS", {"other": {"normalize": True}})
    return presets.get(preset_family(family, presets), {})


def normalizer_preset(algorithm: Algorithm, space: spaces.Space, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords for the normaliser that a run adds. They apply with no preset too, as when a config repeats a run."""
    is_large = sum(math.prod(leaf.shape) for (leaf,) in leaves(space) if is_normalized(leaf)) > _FEW_INPUTS
    usual = getattr(algorithm.presets, "NORMALIZER", {})
    own = getattr(algorithm.presets, "LARGE_NORMALIZER", usual) if is_large else usual
    scales_rewards = getattr(algorithm.presets, "scales_rewards", lambda _: True)(arguments)
    return {"ret": scales_rewards, "epsilon": _NORMALIZER_EPSILON, **own}


def _variants_for(spec: EnvSpec) -> list[str]:
    observations, actions = spec.observations, sum(math.prod(leaf.shape) for (leaf,) in leaves(spec.action_space))
    fits = {
        "other_images": bool(spec.image_shapes),
        "other_states": isinstance(observations.space, spaces.Discrete),
        "other_large": math.prod(observations.shape) > _FEW_INPUTS or actions > _FEW_ACTIONS,
    }
    return [name for name, is_fitting in fits.items() if is_fitting]


def _usable(options: Mapping[str, Option]) -> dict[str, Option]:
    def takes_only_functions(option: Option) -> bool:
        kinds = {typing.get_origin(kind) or kind for kind in alternatives(option.annotation)}
        return kinds <= {collections.abc.Callable, type(None)}

    return {name: o for name, o in options.items() if name not in _NOT_FLAGS and not takes_only_functions(o)}
