"""`algorithm`: the decorator that turns a loop into a `learn()` with every shared keyword, flags and help."""

import contextlib
import dataclasses
import functools
import inspect
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, ParamSpec, cast

from baselines import logger
from baselines._actors.crew import current_crew, in_roles, taken_crew
from baselines._actors.options import OPTIONS
from baselines._actors.roles import Roles, stored_settings
from baselines._algorithms import Algorithm, register, where_option_is
from baselines._arguments import Option, options_of, takes_any_keyword
from baselines._entrance.spec import EnvSpec
from baselines._envs.ids import typed_id
from baselines._errors import UsageError
from baselines._mpi.launcher import world
from baselines._storage.model_file import model_file_in
from baselines._storage.run_folder import has_checkpoint
from baselines._storage.state_file import State
from baselines._tensor.building import Surroundings, within
from baselines._training.keywords import RUN_OPTIONS, SHARED_OPTIONS
from baselines._training.repeating import train_with_config
from baselines._training.setup import Setup
from baselines.kit.expert_replay import EXPERT_OPTIONS
from baselines.kit.meanings import MEANINGS
from baselines.kit.model import Model
from baselines.kit.networks import Network
from baselines.kit.run import Run

P = ParamSpec("P")


def algorithm(
    name: str,
    agent: type,
    *,
    presets: Any = None,
    free: Sequence[str] = (),
    budgets: Sequence[str] = (),
    methods: Iterable[Callable[..., Any]] = (),
    is_offline: bool = False,
    uses_rewards: bool = True,
    needs_env: bool = True,
    keeps_dict_observations: bool = False,
    episode_window: int = 100,
    prepare: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    start_file: Callable[[dict[str, Any]], Any] | None = None,
    actors: Literal["rollouts", "replay"] | None = None,
    demonstrations: bool | None = None,
    plays_games: bool = False,
) -> Callable[[Callable[P, Any]], Callable[P, Model]]:
    """Registers a `learn()`. Its annotations check its options, and with its docstring they make its flags.

    An installed package can list `name = "its.module"` in the entry-point group baselines.algorithms. --alg=name then
    needs no module.

    Args:
        name: For --alg and for its models' files. One that another module has taken is refused.
        agent: The class that `Run.build` and `baselines.load` make.
        presets: A module whose `__all__` names a function for each family of envs, which gives keywords.
            Its `ENV_PRESETS` has num_env and normalize by family, and `scales_rewards(arguments)` may say no.
            `NORMALIZER` has keywords for `VecNormalize`, and `LARGE_NORMALIZER` those for more than 32 inputs.
            A caller who gives one of the options in `SET_TOGETHER` gets no preset for the others. `SEARCH_SPACE`
            is what `baselines tune` searches. Without presets, the env is normalised.
        free: Options that may change at a resume, since they don't affect what is learned.
        budgets: Options that end the run in place of total_timesteps.
        methods: Functions of a model, which its models get as methods.
        is_offline: Whether it never steps its env.
        uses_rewards: Whether it learns from the env's rewards.
        needs_env: Whether a call without an env is refused.
        keeps_dict_observations: Whether a Dict has to reach it unflattened.
        episode_window: Episodes in the mean return.
        prepare: Gets the call's keywords before anything else does, and gives those that count.
        start_file: From those keywords to a model file that takes the place of load_path if it exists.
        actors: What the collector from `Run.rollouts` or `Run.actors` is for, if actors can run it. The algorithm then
            has their options too.
        demonstrations: Whether it gets expert_path and its kin, which mix demonstrations into the batches of
            `Run.replay`. By default it does if it has the options buffer_size and batch_size, and none of those.
        plays_games: Whether it trains the agents of a PettingZoo env, with a `Lineup`. It needs the option normalize.
    """

    def decorate(body: Callable[P, Any]) -> Callable[P, Model]:
        own = {
            key: dataclasses.replace(x, meaning=x.meaning or MEANINGS.get(key, ""))
            for key, x in options_of(body).items()
        }
        has_replay = own.keys() >= {"buffer_size", "batch_size"} and not (is_offline or plays_games)
        mixes = has_replay and not own.keys() & EXPERT_OPTIONS if demonstrations is None else demonstrations
        if mixes and (taken := own.keys() & EXPERT_OPTIONS):
            raise UsageError(f"With demonstrations=True, the kit adds {min(taken)}. Leave it out of {name}'s learn.")
        definition = Algorithm(
            name,
            agent,
            body.__module__,
            own | OPTIONS[actors] | (EXPERT_OPTIONS if mixes else {}) | own,
            presets,
            tuple(free),
            tuple(budgets),
            {method.__name__: method for method in methods},
            is_offline,
            uses_rewards,
            needs_env,
            keeps_dict_observations,
            episode_window,
            prepare,
            start_file,
            tuple(OPTIONS[actors]),
            plays_games,
        )
        return _registered(definition, body)

    return decorate


def model_of(
    learn: Callable[..., Any], spec: EnvSpec, network: Network, unsaved: State | None = None, **settings: Any
) -> Model:
    """A new model of the algorithm that `learn` trains, as `Run.build` makes it, but with no run and no other rank."""
    definition = vars(learn)["_definition"]
    with within(Surroundings(definition.name)):
        return Model(definition, spec, network, settings, unsaved)


def variant(name: str, of: Callable[..., Model], agent: type, presets: Any = None) -> Callable[..., Model]:
    """Registers the `learn()` of another algorithm, with its loop and presets, under a new name and with this agent.

    The keywords of `agent` that the other's agent lacks become options, which its docstring describes. That
    docstring's start becomes the new `learn`'s. `presets` take the place of the other's.
    """
    original, body = vars(of)["_definition"], inspect.unwrap(of)
    added = {key: x for key, x in options_of(agent).items() if key not in options_of(original.agent)}
    changes: dict[str, Any] = {
        "options": {**original.options, **added},
        "agent_options": (*original.agent_options, *added),
    }
    changes |= {"name": name, "agent": agent, "module": agent.__module__, "presets": presets or original.presets}
    return _registered(dataclasses.replace(original, **changes), body, agent.__doc__ and inspect.getdoc(agent))


def _registered(definition: Algorithm, body: Callable[P, Any], doc: str | None = None) -> Callable[P, Model]:
    if not re.fullmatch(r"[A-Za-z]\w*", definition.name):
        raise UsageError(f"An algorithm can't be named {definition.name!r}. Use letters, digits and underscores.")
    signature = inspect.signature(body)

    @functools.wraps(body)
    def learn(*args: Any, **keywords: Any) -> Model:
        if keywords.get("comm") is None:
            world()  # first, so that under a launcher even the earliest refusal is shown once
        named = {key: x for key, x in keywords.items() if key in definition.options and key in signature.parameters}
        try:
            bound = signature.bind_partial(*args, **named)
        except TypeError as error:
            raise TypeError(f'{error}. Use keywords, as in learn(env="CartPole-v1", total_timesteps=10_000).') from None
        given, train = dict(bound.arguments) | keywords, functools.partial(_train, definition, body)
        given |= {"env": typed_id(given["env"])} if isinstance(given.get("env"), str) else {}
        return train(given) if given.get("config") is None else train_with_config(train, definition, given)

    own = dict(definition.options)
    options = own | {key: option for key, option in (SHARED_OPTIONS | RUN_OPTIONS).items() if key not in own}
    added = {key: option for key, option in options.items() if key not in signature.parameters}
    vars(learn).update(__signature__=_with_keywords(signature, added), _definition=definition)
    learn.__doc__ = _docstring(doc or inspect.getdoc(body) or "", options)
    register(definition, learn)
    return cast(Callable[P, Model], learn)


def _train(definition: Algorithm, body: Callable[..., Any], given: dict[str, Any]) -> Model:
    if current_crew() is not None:  # the command has divided the ranks already
        return _lead(definition, body, given)
    roles = _roles(definition, given)
    given = given | {name: value for name, value in roles.chosen.items() if name in definition.actor_options}
    return in_roles(roles, given.get("comm"), lambda: _lead(definition, body, given), definition, given)


def _roles(definition: Algorithm, given: dict[str, Any]) -> Roles:
    """A resume may leave out those that belong to the algorithm."""
    own = ("actors", "central_inference")
    for name in (name for name in own if name in given and name not in definition.options):
        raise UsageError(f"{definition.name} has no actors. Leave out {name}.{where_option_is(name)}")
    values = getattr(given.get("options"), "__dict__", {}) | {name: x for name, x in given.items() if x is not None}
    folder = values.get("log_path") or logger._chosen_dir() if values.get("resume") else None
    goes_on = isinstance(folder, str | os.PathLike) and has_checkpoint(Path(folder).expanduser())
    chosen = stored_settings(folder if goes_on else None) | values
    of_actors = {name: chosen.get(name) for name in own if definition.actor_options}
    return Roles.of(of_actors | {"evaluator": values.get("evaluator")})


def _lead(definition: Algorithm, body: Callable[..., Any], given: dict[str, Any]) -> Model:
    with contextlib.ExitStack() as cleanup:
        setup = Setup(definition, given, cleanup, cleanup.enter_context(taken_crew()))
        values: dict[str, Any] = setup.arguments | {"seed": setup.seed, "options": setup.options}
        keywords = {name: values[name] for name in options_of(body) if name not in definition.agent_options}
        keywords |= values["network_kwargs"] if takes_any_keyword(body) else {}
        model = Run(setup, cleanup)._call(lambda: body(**keywords))
    if "save_path" in setup.asked and setup.communicator.is_root:
        try:
            model.save(setup.asked["save_path"])
        except OSError as error:
            if hasattr(setup.files, "folder"):
                error.add_note(f"The model is saved in {model_file_in(setup.files.folder)}")
            raise
    return model


def _with_keywords(signature: inspect.Signature, options: dict[str, Option]) -> inspect.Signature:
    kind = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(x.name, kind, default=x.default, annotation=x.annotation) for x in options.values()]
    parameters = sorted([*signature.parameters.values(), *added], key=lambda parameter: parameter.kind)
    if parameters[-1].kind is not inspect.Parameter.VAR_KEYWORD:
        parameters.append(inspect.Parameter("network_kwargs", inspect.Parameter.VAR_KEYWORD, annotation=Any))
    return signature.replace(parameters=parameters)


def _docstring(doc: str, options: dict[str, Option]) -> str:
    before, _, after = doc.partition("Args:\n")
    meanings = {name: option.meaning for name, option in options.items()}
    meanings["network_kwargs"] = "Options of the named network, such as num_hidden."
    indents: dict[str, Any] = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
    lines = [textwrap.fill(f"{name}: {meaning}", 110, **indents) for name, meaning in meanings.items() if meaning]
    rest = after.partition("\n\n")[2]
    return "\n\n".join(filter(None, [before.strip(), "\n".join(["Args:", *lines]), rest]))
