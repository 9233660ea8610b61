"""What a training command will do: its flags, a loaded model and the presets, settled into one answer."""

import argparse
import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces

from baselines._algorithms import algorithm_module, check_algorithm
from baselines._cli.options import algorithm_flags, keywords_from_file, network_flags, run_flags
from baselines._envs.ids import FAMILIES, family_of, ids_in_family, preset_family
from baselines._envs.normalizer import EPSILON
from baselines._envs.recipe import GAME_FRAMES, EnvRecipe
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError, suggest
from baselines._flags import DefaultAlgorithm, DefaultEnv, DefaultScale
from baselines._legacy.old_model import OldModel, open_old_model
from baselines._loading import check_can_take_over
from baselines._storage.declared_sizes import check_declared_sizes
from baselines._storage.model_file import read_model
from baselines._storage.state_file import State
from baselines._stored_settings import stored_recipe
from baselines.common.cmd_util import _current_id

_FEW_INPUTS, _FEW_ACTIONS = 32, 4


def env_type_and_id(env: str, env_type: str | None) -> tuple[str, str]:
    """The family and a current id. A family's name as `env` picks one of its envs."""
    if env in FAMILIES and ids_in_family(env):
        env = ids_in_family(env)[0]
    env_id = _current_id(env)
    detected = family_of(env_id)
    if env_type not in (None, detected, "other", *FAMILIES):
        raise UsageError(f"There is no env type {env_type!r}. {suggest(str(env_type), (*FAMILIES, 'other'))}")
    return env_type or detected, env_id


def learn_preset(alg: str, env_type: str, interface: EnvSpec | None = None) -> dict[str, Any]:
    """Where the family has none of its own, the spaces of `interface` may choose a variant of the preset other."""
    defaults = algorithm_module(alg, "defaults")
    family = preset_family(env_type, defaults.__all__)
    if family == "other" and interface is not None:
        family = next((name for name in _variants_for(interface) if name in defaults.__all__), family)
    return getattr(defaults, family, dict)()


def _variants_for(interface: EnvSpec) -> list[str]:
    observations, actions = interface.observations, interface.action_space
    fits = {
        "other_images": bool(interface.image_shapes),
        "other_states": isinstance(observations.space, spaces.Discrete),
        "other_large": math.prod(observations.shape) > _FEW_INPUTS or math.prod(actions.shape or ()) > _FEW_ACTIONS,
    }
    return [name for name, is_fitting in fits.items() if is_fitting]


def env_preset(alg: str, env_type: str) -> dict[str, Any]:
    presets = algorithm_module(alg, "defaults")._ENV_PRESETS
    return presets.get(preset_family(env_type, presets), {})


@dataclass(frozen=True)
class Plan:
    """Rising priority: the presets, what the model of --load_path was trained with, the flags."""

    alg: str
    env: EnvRecipe
    num_env: int
    normalize: bool
    network: str | None
    """None leaves the choice to the observation space."""
    preset_network: str | None
    saved_network_arguments: dict[str, Any]
    has_old_model: bool = False
    """Then `learn` works out the rest of the network from the file, and no preset has a say in it."""
    is_resumed: bool = False
    """Then the run's stored settings take the place of the presets, which may have changed since it began."""
    normalizer: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Keywords of `VecNormalize` that a file has settled."""


def read_start_model(load_path: str | None) -> State | OldModel | None:
    return None if load_path is None else open_old_model(load_path) or read_model(load_path)


def make_plan(args: argparse.Namespace, saved: State | OldModel | None) -> Plan:
    if isinstance(saved, OldModel):
        return _plan_for_old_model(args, saved)
    if saved:
        check_declared_sizes(saved)
    alg = str(args.alg)
    if saved and isinstance(args.alg, DefaultAlgorithm) and saved["algorithm"] != "policy":
        alg = saved["algorithm"]
    check_algorithm(alg)
    if saved and saved["algorithm"] != alg:
        _check_can_start_from(saved, alg)
    trained_on = stored_recipe(saved["env"]["recipe"], saved["path"]) if saved else None
    if saved and not trained_on and isinstance(args.env, DefaultEnv):
        raise UsageError(f"{saved['path']} was trained on an env object that it can't make again. Give --env.")
    env = env_recipe(args, trained_on)
    preset = env_preset(alg, env.env_type)
    if preset.get("keeps_dict_observations"):
        env = dataclasses.replace(env, flatten_dict_observations=False)
    network_arguments = _saved_network_arguments(saved, args.network)
    if saved and saved["algorithm"] == alg:
        takes, kept = algorithm_flags(alg), algorithm_module(alg, alg).Model._kept_settings
        network_arguments |= {name: saved["settings"].get(name, takes[name].default) for name in kept}
    normalize = getattr(args, "normalize", None)
    statistics = saved["env"]["normalizer"] if saved else None
    if saved:
        normalize = _normalizes(normalize, statistics is not None, saved["path"])
    network = args.network or network_arguments.get("network")
    of_model = {name: value for name, value in network_arguments.items() if name not in run_flags()}
    return Plan(
        alg=alg,
        env=env,
        num_env=args.num_env or preset.get("num_env", 1),
        normalize=preset.get("normalize", False) if normalize is None else normalize,
        network=network,
        preset_network=learn_preset(alg, env.env_type).get("network"),
        saved_network_arguments=keywords_from_file(of_model, alg, network),
        normalizer=settled_by(statistics),
    )


def settled_by(statistics: State | None) -> dict[str, Any]:
    """The keywords of `VecNormalize` that a saved model's statistics bring to a new run."""
    return {} if statistics is None else {"ret": statistics["returns"] is not None, "epsilon": statistics["epsilon"]}


def _plan_for_old_model(args: argparse.Namespace, old: OldModel) -> Plan:
    if isinstance(args.env, DefaultEnv):
        raise UsageError(f"{old.path} is a model of OpenAI Baselines, whose files name no env. Give --env.")
    alg = old.algorithm if isinstance(args.alg, DefaultAlgorithm) else str(args.alg)
    check_can_take_over(old, alg)
    env_type, env_id = env_type_and_id(args.env, args.env_type)
    network = args.network or old.keywords["network"]
    takes = algorithm_flags(alg).keys() | (network_flags(network).keys() if network == old.keywords["network"] else ())
    return Plan(
        alg=alg,
        env=_with_flags(args, old.recipe(env_id, env_type)),
        num_env=args.num_env or env_preset(alg, env_type).get("num_env", 1),
        normalize=_normalizes(getattr(args, "normalize", None), old.has_statistics, old.path),
        network=network,
        preset_network=learn_preset(alg, env_type).get("network"),
        saved_network_arguments={name: value for name, value in old.keywords.items() if name in takes},
        has_old_model=True,
        normalizer={"epsilon": EPSILON},
    )


def _check_can_start_from(saved: State, alg: str) -> None:
    """The actor-critic algorithms can take over each other's policies. The others have networks of their own."""
    takes, problem = algorithm_flags(alg), None
    if "value_network" not in takes or "value" not in saved["network"]:
        problem = "their networks differ"
    elif saved["env"].get("masks_actions") and "mask_actions" not in takes:
        problem = "it needs action masks"
    if problem:
        raise UsageError(
            f"{saved['path']} is a model of {saved['algorithm']}, which {alg} can't start from: {problem}. "
            "Leave out --alg or --load_path."
        )


def env_recipe(args: argparse.Namespace, trained_on: EnvRecipe | None) -> EnvRecipe:
    env = trained_on.registered_id() if trained_on and isinstance(args.env, DefaultEnv) else args.env
    env_type, env_id = env_type_and_id(env, args.env_type)
    base = trained_on and trained_on.adapted_to(env_id)
    if base is None or args.env_type not in (None, base.env_type):
        base = EnvRecipe(env_id, env_type, frame_stack=GAME_FRAMES if env_type in ("atari", "retro") else 1)
    return _with_flags(args, base)


def _with_flags(args: argparse.Namespace, base: EnvRecipe) -> EnvRecipe:
    base = base.with_kwargs(getattr(args, "env_kwargs", None) or {})
    base.check_is_whole()
    return dataclasses.replace(
        base,
        reward_scale=base.reward_scale if isinstance(args.reward_scale, DefaultScale) else args.reward_scale,
        gamestate=getattr(args, "gamestate", None) or base.gamestate,
    )


def _normalizes(flag: bool | None, has_statistics: bool, model_name: str) -> bool:
    if has_statistics and flag is False:
        raise UsageError(f"{model_name} was trained with normalisation and needs it. Leave out --normalize=false.")
    return has_statistics or bool(flag)


def _saved_network_arguments(saved: State | None, network_flag: str | None) -> dict[str, Any]:
    if saved is None:
        return {}
    from baselines._tensor.saved_networks import network_arguments

    arguments = network_arguments(saved["network"])
    stored = arguments.get("network")
    if network_flag is None and stored is None:
        raise UsageError(f"{saved['path']} uses a custom network. Register it and name it with --network.")
    if None not in (network_flag, stored) and network_flag != stored:
        raise UsageError(f"{saved['path']} has the network {stored}, not {network_flag}. Leave out --network.")
    return arguments | ({"mask_actions": True} if saved["env"].get("masks_actions") else {})
