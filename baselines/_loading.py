"""Opening a saved model of any algorithm."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any

from baselines._algorithms import find_algorithm
from baselines._arguments import PathLike, conform, options_of
from baselines._entrance.adapting import as_vec_env
from baselines._entrance.spec import EnvSpec
from baselines._envs.ids import family_of
from baselines._envs.user_wrappers import given_wrappers
from baselines._errors import UsageError, suggest
from baselines._legacy.old_model import HER_DEFAULTS, OldModel, open_old_model
from baselines._storage.declared_sizes import check_declared_sizes
from baselines._storage.model_file import read_model
from baselines._storage.state_file import State
from baselines._training import wrapping
from baselines.common.cmd_util import _current_id

_UNRECORDED_OPTIONS = {"mlp": ["activation"], "conv_only": ["convs"]}


def load(
    path: PathLike,
    *,
    network: Any = None,
    value_network: Any = None,
    env: Any = None,
    env_kwargs: dict[str, Any] | None = None,
    wrappers: Sequence[Any] | None = None,
    agents: dict[Any, Any] | None = None,
    **unrecorded: Any,
) -> Any:
    """The model that `model.save(path)` wrote. It needs no env, and nothing that the file names is run.

    Args:
        path: A model file, or a run's folder.
        network: The network again, if it was not a registered one. For a team it may be a dict by member.
        value_network: Likewise, for a value network of its own.
        env: Only for a file of OpenAI Baselines, which names none: an id, or any env that `learn` takes.
        env_kwargs: Keywords for the model's env, in place of the stored ones. Those that may name a path or a module
            have to be given again before `make_env` works.
        wrappers: All wrappers of the model's env, in place of the stored ones. `make_env` needs them again if one
            is the user's own.
        agents: For a team, other players for some of its agents, as `Team.with_agents` takes them.
        unrecorded: What such a file leaves open: activation, convs, or her's max_u, relative_goals, clip_obs,
            norm_eps and norm_clip.
    """
    if old := open_old_model(path):
        saved = _old_state(old, env, network, unrecorded)
    else:
        saved = read_model(path)
        for option in [*unrecorded, *([] if env is None else ["env"])]:
            raise UsageError(f"{saved['path']} is no file of OpenAI Baselines, and takes no {option}. Leave it out.")
    holdings = check_declared_sizes(saved)
    # Imported late, so that a wrong file is refused without the wait for TensorFlow.
    from baselines._tensor.weight_budget import WeightBudget, counting_weights
    from baselines.common.policies import _saved_policy
    from baselines.kit import Model, Team

    with counting_weights(WeightBudget(holdings)):
        kind = Team if "members" in saved else Model
        model = (_saved_policy if saved["algorithm"] == "policy" else kind.from_state)(saved, network, value_network)
    if agents is not None:
        if not isinstance(model, Team):
            raise UsageError(f"{saved['path']} is the model of one agent. Leave out agents.")
        model = model.with_agents(agents)
    if given := conform("env_kwargs", env_kwargs, dict | None):
        if model.spec.recipe is None:
            raise UsageError(
                f"{saved['path']} names no env that could be made again. Leave out env_kwargs, and pass an env."
            )
        model.spec.recipe = model.spec.recipe.with_kwargs(given)
    if wrappers is not None:
        model.spec.take_wrappers(given_wrappers(conform("wrappers", wrappers, Sequence[Any])))
        if change := wrapping.change(wrapping.saved_in(saved), model.spec.recipe or model.spec.wrapping):
            warnings.warn(change, stacklevel=2)
    return model


def _old_state(old: OldModel, env: Any, network: Any, unrecorded: dict[str, Any]) -> State:
    if env is None:
        raise UsageError(
            f"{old.path} is a model of OpenAI Baselines, whose files name no env. Give the one that it was trained "
            "on: --env=ID on the command line, or baselines.load(path, env=ID)."
        )
    from baselines._networks.old import converted
    from baselines.common.models import get_network_builder

    algorithm, is_her = find_algorithm(old.algorithm), old.algorithm == "her"
    known = list(HER_DEFAULTS) if is_her else _UNRECORDED_OPTIONS.get(old.keywords["network"], [])
    options = dict(algorithm.options) | options_of(get_network_builder(old.keywords["network"]))
    for name in unrecorded.keys() - known:
        raise UsageError(f"{old.path} leaves no option {name!r} open. {suggest(name, known, 'Leave it out.')}")
    given = {name: conform(name, value, options[name].annotation) for name, value in unrecorded.items()}

    if isinstance(env, str):
        env_id = _current_id(env)
        with old.recipe(env_id, family_of(env_id)).build() as made:
            spec = EnvSpec.of(made)
    else:
        spec = EnvSpec.of(as_vec_env(env))
    saved = converted(old, spec, given | {"network": network})
    # Old files have no settings, so they get the defaults of `learn`.
    names = inspect.signature(algorithm.agent).parameters.keys() & algorithm.options.keys() - {"network"}
    settings = {name: algorithm.options[name].default for name in sorted(names)}
    chosen = given | saved["network"]
    return saved | {"settings": {name: chosen.get(name, default) for name, default in settings.items()}}
