"""Opening a saved model of any algorithm: to act with, or for a run to start from."""

import contextlib
import os
from typing import Any

from baselines._algorithms import ALGORITHMS, algorithm_module
from baselines._arguments import PathLike, conform, given_arguments, options_of
from baselines._envs.entrance import as_vec_env, is_made_here
from baselines._envs.ids import family_of
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError, suggest
from baselines._legacy.joblib_file import is_joblib_file
from baselines._legacy.old_model import HER_DEFAULTS, OLD_ALGORITHMS, OldModel, open_old_model
from baselines._storage.declared_sizes import check_declared_sizes
from baselines._storage.model_file import read_model
from baselines._storage.state_file import State
from baselines.common.cmd_util import _current_id

# The keywords of `learn` that each model keeps as its settings. Old files have none, so they get the defaults.
_LOSS_SETTINGS = ("ent_coef", "vf_coef", "max_grad_norm")
_SETTINGS = {
    "a2c": (*_LOSS_SETTINGS, "alpha", "epsilon"),
    "acer": (
        *("q_coef", "ent_coef", "max_grad_norm", "rprop_alpha", "rprop_epsilon", "gamma", "replay_ratio"),
        *("c", "trust_region", "alpha", "delta"),
    ),
    "acktr": (*_LOSS_SETTINGS, "vf_fisher_coef", "kfac_clip"),
    "deepq": ("hiddens", "dueling", "layer_norm"),
    "ppo2": _LOSS_SETTINGS,
}
_UNRECORDED_OPTIONS = {"mlp": ["activation"], "conv_only": ["convs"]}


def load(
    path: PathLike,
    *,
    network: Any = None,
    value_network: Any = None,
    env: Any = None,
    env_kwargs: dict[str, Any] | None = None,
    **unrecorded: Any,
) -> Any:
    """The model that `model.save(path)` wrote. It needs no env, and nothing that the file names is run.

    Args:
        path: A model file, or a run's folder.
        network: The network again, if it was not a registered one.
        value_network: Likewise, for a value network of its own.
        env: Only for a file of OpenAI Baselines, which names none: an id, or any env that `learn` takes.
        env_kwargs: Keywords for the model's env, in place of the stored ones. Those that may name a path or a module
            have to be given again before `make_env` works.
        unrecorded: What such a file leaves open: activation, convs, or her's max_u, relative_goals, clip_obs,
            norm_eps and norm_clip.
    """
    if old := open_old_model(path):
        saved = _old_state(old, env, network, unrecorded)
    else:
        saved = read_model(path)
        for option in [*unrecorded, *([] if env is None else ["env"])]:
            raise UsageError(f"{saved['path']} is no file of OpenAI Baselines, and takes no {option}. Leave it out.")
    name, algorithm = saved["path"], saved["algorithm"]
    if algorithm not in (*ALGORITHMS, "policy"):
        raise UsageError(f"{name} is a model of {algorithm!r}, which this release lacks. Upgrade baselines.")

    holdings = check_declared_sizes(saved)
    # Imported late, so that a wrong file is refused without the wait for TensorFlow.
    from baselines._tensor.policy_model import saved_policy
    from baselines._tensor.weight_budget import WeightBudget, counting_weights

    with counting_weights(WeightBudget(holdings)):
        if algorithm == "policy":
            model = saved_policy(saved, network, value_network)()
        else:
            model = algorithm_module(algorithm, algorithm).Model._like(saved, network, value_network)
    model._set_state(saved)
    if given := conform("env_kwargs", env_kwargs, dict | None):
        interface = model._interface
        if interface.recipe is None:
            raise UsageError(f"{name} names no env that could be made again. Leave out env_kwargs, and pass an env.")
        interface.recipe = interface.recipe.with_kwargs(given)
    return model


def start_from_old_model(algorithm: str, arguments: dict[str, Any], resumed: State | None) -> State | None:
    """The state that `learn` starts from if its load_path is a file of OpenAI Baselines, or else `resumed`.

    The options of that file's network are added to `arguments`, those of `learn`, where the caller left them out.
    """
    path = os.path.expanduser(arguments["load_path"])
    if resumed:  # its network is that of the file, which may have gone since the run began
        if algorithm in OLD_ALGORITHMS and (is_joblib_file(path) or not os.path.exists(path)):
            _add_network_options(arguments, resumed)
        return resumed
    old = open_old_model(path)
    if old is None:
        return None
    from baselines._tensor.old_networks import converted

    check_can_take_over(old, algorithm)
    venv = as_vec_env(arguments["env"])
    with contextlib.closing(venv) if is_made_here(arguments["env"]) else contextlib.nullcontext():
        saved = converted(old, EnvSpec.of(venv), arguments | arguments["network_kwargs"])
    has_normalized_torso = saved["network"]["policy"]["options"].get("layer_norm")
    if algorithm == "deepq" and has_normalized_torso and isinstance(arguments["network"], str):
        raise UsageError(
            f"{old.path} has layer normalisation in its mlp, and deepq's layer_norm is for its streams. In Python, "
            "pass network=models.mlp(layer_norm=True, ...) with its sizes, or use baselines.load."
        )
    _add_network_options(arguments, saved)
    return saved


def check_can_take_over(old: OldModel, algorithm: str) -> None:
    """The actor-critic algorithms can start from each other's policies."""
    models = [algorithm_module(name, name).Model for name in (old.algorithm, algorithm)]
    if old.algorithm != algorithm and not all(hasattr(model, "_policy_options") for model in models):
        raise UsageError(f"{old.path} is a model of {old.algorithm}, not {algorithm}. Use that algorithm.")


def _add_network_options(arguments: dict[str, Any], saved: State) -> None:
    """What the caller did give stays, and is held against the file when the weights are loaded."""
    from baselines._tensor.saved_networks import network_arguments, saved_network

    if saved["algorithm"] == "her":  # it has settled its parameters already
        return
    description, options = saved["network"], network_arguments(saved["network"])
    if isinstance(description.get("value"), dict):
        options["value_network"] = saved_network(description["value"], None, "value_network", saved["path"])
    if options.pop("network", None) != arguments["network"]:  # an object takes no options
        options = {name: value for name, value in options.items() if name in description or name == "value_network"}
    for name, value in options.items():
        if name not in arguments:
            arguments["network_kwargs"].setdefault(name, value)
        elif name not in given_arguments.get(arguments.keys()):
            arguments[name] = description[name]


def _old_state(old: OldModel, env: Any, network: Any, unrecorded: dict[str, Any]) -> State:
    if env is None:
        raise UsageError(
            f"{old.path} is a model of OpenAI Baselines, whose files name no env. Give the one that it was trained "
            "on: --env=ID on the command line, or baselines.load(path, env=ID)."
        )
    from baselines._tensor.old_networks import converted
    from baselines.common.models import get_network_builder

    module, is_her = algorithm_module(old.algorithm, old.algorithm), old.algorithm == "her"
    known = list(HER_DEFAULTS) if is_her else _UNRECORDED_OPTIONS.get(old.keywords["network"], [])
    options = options_of(module.learn) | options_of(get_network_builder(old.keywords["network"]))
    for name in unrecorded.keys() - known:
        raise UsageError(f"{old.path} leaves no option {name!r} open. {suggest(name, known, 'Leave it out.')}")
    given = {name: conform(name, value, options[name].annotation) for name, value in unrecorded.items()}

    if isinstance(env, str):
        env_id = _current_id(env)
        with old.recipe(env_id, family_of(env_id)).build() as made:
            interface = EnvSpec.of(made)
    else:
        interface = EnvSpec.of(as_vec_env(env))
    saved = converted(old, interface, given | {"network": network})
    settings = {name: options[name].default for name in (module.SETTINGS if is_her else _SETTINGS[old.algorithm])}
    chosen = given | saved["network"]
    return saved | {"settings": {name: chosen.get(name, default) for name, default in settings.items()}}
