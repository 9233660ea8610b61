"""The one way in: from the keywords of a call, a saved model and the presets to a run's env and arguments."""

import contextlib
import dataclasses
import inspect
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from baselines import logger
from baselines._algorithms import Algorithm
from baselines._arguments import conform
from baselines._entrance.adapting import is_made_here
from baselines._entrance.foreign_normalizers import bypass_normalizer, warn_of_inner_normalizer, with_adopted_normalizer
from baselines._entrance.spec import EnvSpec, find_normalizer, scaling_as
from baselines._envs.games import Game
from baselines._envs.normalizer import settings_in
from baselines._envs.spaces import layout
from baselines._errors import UsageError
from baselines._legacy.old_model import OldModel
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import survey_host
from baselines._networks.choice import check_network_options
from baselines._recipe import EnvRecipe
from baselines._storage.atomic import check_writable_file
from baselines._storage.state_file import State
from baselines._training import agreement, env_making, going_on, keywords, settings, start_model, wrapping
from baselines._training.checkpointing import read_newest
from baselines._training.configs import Config, replaced_by
from baselines._training.horizon import Horizon, longest_limit
from baselines._training.keywords import RUN_OPTIONS, SHARED_OPTIONS
from baselines._training.options import CommandOptions, RunOptions
from baselines._training.run_files import RunFiles
from baselines.bench._monitors import wrappers_of
from baselines.common.misc_util import set_global_seeds
from baselines.common.vec_env import VecEnv, VecNormalize

_RECORDED = ("total_timesteps", "seed", "load_path", "load_replay", "optimizer", "weight_decay", "mpi_rank_weight")
_OWN_FIRST = ("reward_scale", "save_path")


class Setup:
    """All ranks make theirs together, and no file is touched.

    Rising priority: the signature, the presets or on a resume the run's own settings, the saved model, the call.
    `arguments` are then all those of the algorithm, and `asked` the shared keywords that the call gave. `crew` is the
    `Crew` of a run with actors or an evaluator.
    """

    def __init__(
        self, algorithm: Algorithm, given: dict[str, Any], cleanup: contextlib.ExitStack, crew: Any = None
    ) -> None:
        self.algorithm, self._cleanup, self.crew = algorithm, cleanup, crew
        self._actors: int = crew.roles.actors if crew else 0
        config: Config = given.get("config") or Config()
        self.given = given = _checked(algorithm, given | {"config": None})
        own = algorithm.options.keys() & _OWN_FIRST
        self.asked = asked = {name: given[name] for name in given.keys() & SHARED_OPTIONS.keys() - own}
        self.options = _run_options(given)
        self.communicator = ranks = crew.communicator if crew else Communicator(asked.get("comm"))
        self.job_size: int = crew.size if crew else ranks.size
        survey_host(ranks.comm)
        agreement.check_same_on_all_ranks(ranks, settings.of_run(algorithm.name, self.options, "seed" in asked))
        self.files = RunFiles(self.options, ranks)
        self.restored = read_newest(self.files.folder, ranks) if self.options.resume else None
        self.resumed_at: int | None = self.restored.run["steps"] if self.restored else None
        start = self._find_start()
        if "reward_scale" in own and _is_recipe(asked.get("env")) and _env_has_scale(start, given.get("reward_scale")):
            del given["reward_scale"]
        self.seed: int = asked["seed"] if "seed" in asked else self._earlier_or_new_seed()
        env, has_seed = asked.get("env"), "seed" in asked and config.seeds_env
        self.seeds_env = has_seed or _is_recipe(env) or is_made_here(env) or _was_never_seeded(env)
        """An env object keeps the seed that its owner gave it, unless `learn` was given one."""
        self._uses_preset = asked.get(
            "preset", not hasattr(asked.get("env"), "step_wait") or _is_gymnasium(asked["env"])
        )
        self.notices: list[str] = []
        defaults = config.defaults | self._take_earlier_settings()
        self._earlier = self.files.earlier if self.restored and self._uses_preset else {}
        set_global_seeds(self.seed)
        self.env: Any
        self.recipe: EnvRecipe | None = None
        """Of an env that was given by its id."""
        self.wrapping: EnvRecipe | None = None
        """Has the wrappers and the stack that any other env got."""
        self.env, family = self._make_env(start) if algorithm.needs_env or "env" in asked else (None, "other")
        self.family = family
        self.num_env: int | None = self.env and self.env.num_envs // (len(crew.actors) if self._actors else 1)
        """On each rank that has envs."""
        if self.env is not None:
            _check_agents(algorithm, self.env)
        if isinstance(start, OldModel):
            start = start_model.converted_for(start, EnvSpec.of(self.env), algorithm, given)
        self.saved_model: State | None = start
        cleanup.enter_context(scaling_as(start))
        limit = longest_limit(self.env) if self._uses_preset and self.env is not None else 0
        bootstraps = self.options.bootstrap_time_limits is not False and not given.get("team_reward")
        self.horizon = Horizon(max(ranks.gather(limit)), bootstraps, self.notices, algorithm.plays_games)
        self.arguments = self._settle(family)
        if self._actors != (self.arguments["actors"] if algorithm.actor_options else 0):
            raise UsageError("actors divides the ranks before any preset is read. Give it in the call or a config.")
        self.settled = self.arguments | {"network_kwargs": dict(self.arguments["network_kwargs"])}
        """A copy, from before the algorithm fills in what follows from them."""
        self.given = {name: value for name, value in given.items() if name not in defaults}
        if self.env is not None:
            self.env = self.env if algorithm.plays_games else self._with_normalizer(self.env, family)
            spaces = {"observation_space": self.env.observation_space, "action_space": self.env.action_space}
            agreement.check_same_on_all_ranks(ranks, {name: layout(space) for name, space in spaces.items()})
        agreement.check_same_on_all_ranks(ranks, settings.for_all_ranks(algorithm, self.arguments))
        if "save_path" in asked:
            check_writable_file(asked["save_path"], "save_path")
            if self.files.is_chosen and Path(asked["save_path"]).expanduser().absolute() == self.files.folder:
                raise UsageError("save_path names the run's folder. Give a file, or leave it out.")
        if isinstance(self.options, CommandOptions) and self.options.open_envs is not None:
            self.options.open_envs.append(self.env)
        set_global_seeds(self.seed)  # making the envs may have drawn numbers

    def _find_start(self) -> State | OldModel | None:
        """It also settles `load_path`, which a resume takes from its run."""
        self.load_path, files = self.asked.get("load_path"), self.files
        own_file: Path | None = self.algorithm.start_file and self.algorithm.start_file(self.given)

        def take_earlier() -> None:
            was_own = own_file is not None and files.earlier_arguments.get("load_path") == str(own_file)
            self.load_path = settings.check_same_start(files.earlier, None if was_own else self.load_path, files.folder)

        if self.restored:
            settings.check_same_algorithm(self.restored.model["algorithm"], self.algorithm.name, files.folder)
            self.communicator.together(take_earlier)
            return self.restored.model
        if own_file is not None and own_file.exists():
            self.load_path = own_file
        if self.asked.get("load_replay") and not isinstance(self.load_path, str | os.PathLike):
            raise UsageError("load_replay takes the replay from a run's folder. Give that folder as load_path.")
        start = self.given_model.state if self.given_model else start_model.read_start_model(self.load_path)
        if start is not None:
            start_model.check_can_start_from(start, self.algorithm)
        return start

    @property
    def given_model(self) -> going_on.GivenModel | None:
        return found if isinstance(found := self.asked.get("load_path"), going_on.GivenModel) else None

    def _take_earlier_settings(self) -> set[str]:
        """Add to `given` what the model or the folder of `load_path` brings. It gives those that nobody chose."""
        given, algorithm, env = self.given, self.algorithm, self.asked.get("env")
        if self.given_model and given.get("network") is None:
            given |= self.given_model.network_keywords | given
        has_steps = any(given.get(name) for name in ("total_timesteps", *algorithm.budgets))
        if self.restored or "preset" in self.asked or not (self._uses_preset and has_steps):
            return set()
        replaced = replaced_by(given, algorithm) | (set() if _is_recipe(env) or is_made_here(env) else {"num_env"})
        replaced |= keywords.set_in(self.options).keys()
        replaced |= set() if _is_recipe(env) else {"eval_interval", "eval_episodes"}
        if not isinstance(given.get("optimizer"), str | None):  # it has a rate of its own
            replaced |= set(filter(keywords.RATE_NAME.search, algorithm.options))
        if (earlier := going_on.settings_of_run(self.load_path, algorithm, replaced, self._actors)) is None:
            if self.load_path is not None:
                self.notices.append("Settings that you didn't give come from the preset, not from the model's run.")
            return set()
        self.notices, self._uses_preset = [earlier.notice], earlier.values.pop("preset", False)
        of_run = {name: earlier.values[name] for name in earlier.values.keys() & going_on.OF_RUN}
        self.options = dataclasses.replace(self.options, **of_run)
        given |= earlier.values
        self.asked |= {name: given[name] for name in earlier.values.keys() & {"num_env", "optimizer"}}
        return earlier.defaults

    def _earlier_or_new_seed(self) -> int:
        return self.restored.run["seed"] if self.restored else self.communicator.broadcast(np.random.randint(2**31))

    def _make_env(self, start: State | OldModel | None) -> tuple[VecEnv, str]:
        asked, algorithm, env = self.asked, self.algorithm, self.asked.get("env")
        if algorithm.is_offline and (asked.get("save_video_interval") or asked.get("num_env", 1) > 1):
            raise UsageError(f"{algorithm.name} never steps its env. Leave out --num_env and --save_video_interval.")
        if not algorithm.uses_rewards and "reward_scale" in asked:
            raise UsageError(f"{algorithm.name} learns from no reward of the env. Leave out --reward_scale.")
        if algorithm.plays_games and "reward_scale" in asked:
            raise UsageError(f"{algorithm.name} scales each group's rewards by normalize. Leave out --reward_scale.")
        earlier_count = conform("num_env", self._earlier.get("num_envs"), SHARED_OPTIONS["num_env"].annotation)
        if _is_recipe(env):
            origin = (self.given_model and self.given_model.recipe) or start
            is_settled = isinstance(env, EnvRecipe)
            recipe: Any = env if is_settled else env_making.recipe_for(asked, origin, algorithm, self._uses_preset)
            family = recipe.env_type
            of_preset = env_making.envs_of_preset(algorithm, family, self._uses_preset, self._actors)
            count = asked.get("num_env") or earlier_count or of_preset
            folder = None
            if asked.get("save_video_interval") and self.given.get("total_timesteps") != 0:
                folder = self.files.folder if self.files.is_chosen else logger.get_dir()
            # A command's logger is that of the run already. Otherwise the run writes one monitor file, once it starts.
            is_command = isinstance(self.options, CommandOptions)
            with contextlib.nullcontext() if is_command else logger._in_this_thread(logger.Logger(None, [])):
                if self._actors:
                    venv = self.crew.envs_from_recipe(recipe, count, self.seed, asked, folder, self._cleanup)
                else:
                    venv = env_making.env_from_recipe(recipe, count, self.seed, asked, folder)
            venv._insist_on_shapes()
            is_asked_for = any(self.given.get(name) is not None for name in ("eval_interval", "eval_episodes"))
            is_wanted = self.options.evaluator or (is_asked_for and "eval_env" not in self.given)
            if is_wanted and self.options.eval_env is None:
                self.options = dataclasses.replace(self.options, eval_env=recipe.env_id)
        elif self._actors:
            own = self._uses_preset, earlier_count, start, self._actors
            venv = self.crew.envs_from_objects(self.seed, asked, *own, cleanup=self._cleanup)
            family = venv.facts.family
        else:
            venv, family = env_making.env_from_object(asked, algorithm, self._uses_preset, earlier_count, start)
        if _is_recipe(env) or is_made_here(env):
            stays_open = getattr(self.options, "open_envs", None) is not None
            self._cleanup.push(lambda kind, *_: None if stays_open and kind is None else venv.close())
        self.recipe, self.wrapping = recipe if _is_recipe(env) else None, vars(venv).get("_wrapping")
        added = self.recipe or self.wrapping
        if self.restored:
            wrapping.check_same(wrapping.saved_in(self.restored.model), added or venv._recipe(), self.files.folder)
        elif isinstance(start, dict) and (change := wrapping.change(wrapping.saved_in(start), added)):
            self.notices.append(f"Warning: {change}")
        if not isinstance(self.options.eval_env, str | None):
            self.options = dataclasses.replace(self.options, eval_env=wrapping.like(added, self.options.eval_env))
            self.given |= {"eval_env": self.options.eval_env} if "eval_env" in self.given else {}
        return venv, family

    def _env_preset(self, family: str) -> dict[str, Any]:
        return keywords.env_preset(self.algorithm, family) if self._uses_preset else {}

    def _settle(self, family: str) -> dict[str, Any]:
        algorithm, own = self.algorithm, self.algorithm.options
        chosen = {name: x for name, x in self.given.items() if name in own or name not in RUN_OPTIONS}
        if self.saved_model:
            network, is_resumed = chosen.get("network"), self.restored is not None
            chosen = start_model.keywords_of_model(self.saved_model, algorithm, network, is_resumed) | chosen
        spec = self.env and EnvSpec.of(self.env)
        spec = _spec_of_largest_agent(game) if spec and (game := Game.of(spec)) else spec
        images, preset = spec.image_shapes if spec else [], self._preset(family, spec, chosen.get("network"))
        in_signature = None if self._uses_preset or "network" not in own else own["network"].default
        network, preset = keywords.network_and_preset(
            algorithm, chosen, preset, images, in_signature, bool(self._earlier)
        )
        if algorithm.plays_games and self.saved_model:
            preset |= {"normalize": self.saved_model.get("settings", {}).get("normalize", True)}
        decay = keywords.network_preset(network).get("weight_decay")
        has_decay = decay and isinstance(chosen.get("optimizer"), str | None)  # an optimiser object has its own
        values = ({"weight_decay": decay} if has_decay else {}) | preset | chosen
        arguments = {name: SHARED_OPTIONS[name].default for name in _RECORDED} | {n: o.default for n, o in own.items()}
        arguments |= {name: values[name] for name in arguments.keys() & values.keys()}
        arguments |= {
            name: conform(name, values[name], own[name].annotation)
            for name in own.keys() & values.keys() - {*self.given}
        }
        others = {name: value for name, value in values.items() if name not in own and name not in SHARED_OPTIONS}
        if isinstance(network, str):
            check_network_options(network, others, [*own, *SHARED_OPTIONS, *RUN_OPTIONS])
        arguments |= {"network": network, "network_kwargs": others, "load_path": self.load_path}
        arguments |= {"env": self.env} if "env" in own else {}
        missing = [name for name, value in arguments.items() if value is inspect.Parameter.empty]
        if missing or ("total_timesteps" not in own and "total_timesteps" not in values):
            raise UsageError(f"{algorithm.name} needs {' and '.join(missing) or 'total_timesteps'}. Give a value.")
        return arguments

    def _preset(self, family: str, spec: EnvSpec | None, network: Any) -> dict[str, Any]:
        """A resumed run keeps its own settings, since the presets may have changed since it began."""
        if not self._earlier or not isinstance(stored := self._earlier.get("arguments"), dict):
            if not self._uses_preset:
                return {}
            preset = keywords.learn_preset(self.algorithm, family, spec, self.given)
            preset |= self.horizon.fit(self.algorithm, family, preset, self.given)
            return keywords.without_halves(preset, self.algorithm, self.given)
        is_same = isinstance(network, str) and network == stored.get("network")
        of_network = stored.get("network_kwargs")
        values = keywords.revived({**(of_network if isinstance(of_network, dict) else {}), **stored})
        values = keywords.keywords_from_file(values, self.algorithm, network if is_same else None)
        left_out = {*RUN_OPTIONS, *self.algorithm.budgets, "load_path"}
        return {name: value for name, value in values.items() if name not in left_out}

    def _with_normalizer(self, env: VecEnv, family: str) -> VecEnv:
        saved, wish, gamma = self.saved_model, self.asked.get("normalize"), self.arguments.get("gamma")
        statistics = saved and saved["env"]["normalizer"]
        replaces, may_replace = False, not saved or (statistics and statistics.get("is_adopted"))
        if find_normalizer(env) is None and env._recipe() is None:
            env = with_adopted_normalizer(env, saved)
        elif find_normalizer(env) is None and may_replace and bypass_normalizer(env):
            replaces, wish = True, wish is not False
        elif self.communicator.is_root:
            warn_of_inner_normalizer(env)
        if wish is False and (replaces or find_normalizer(env) is not None):
            raise UsageError("normalize is off, but the env has a normaliser of its own. Leave one out.")
        if wish is False and saved and statistics and not self.restored:
            raise UsageError(
                f"{saved['path']} was trained with normalisation and needs it. Leave out --normalize=false."
            )
        is_for_network = False
        if wish is None:
            wish = bool(statistics) if saved else self._env_preset(family).get("normalize", False)
            has_own_statistics = self.algorithm.is_offline or self.algorithm.keeps_dict_observations
            if not (wish or saved or has_own_statistics):
                wish = is_for_network = keywords.network_preset(self.arguments["network"]).get("normalize", False)
        if not wish or find_normalizer(env) is not None:
            return env
        usual = keywords.normalizer_preset(self.algorithm, env.observation_space, self.arguments)
        chosen = settings_in(statistics) if statistics else usual | ({"ret": False} if is_for_network else {})
        keeps_gamma = gamma is None or (statistics and self.restored)
        normalized = VecNormalize(env, **chosen | ({} if keeps_gamma else {"gamma": gamma}))
        normalized._is_adopted = replaces
        return normalized


def _checked(algorithm: Algorithm, given: dict[str, Any]) -> dict[str, Any]:
    """With each value as its annotation wants it. For a shared keyword, None is the same as leaving it out."""
    if "num_timesteps" in given and "total_timesteps" not in given:
        given["total_timesteps"] = given.pop("num_timesteps")
    known = SHARED_OPTIONS | dict(algorithm.options)
    if hasattr(given.get("load_path"), "_as_start"):
        given["load_path"] = given["load_path"]._as_start()
        del known["load_path"]

    def conformed(values: dict[str, Any]) -> dict[str, Any]:
        values = {name: x for name, x in values.items() if x is not None or name not in SHARED_OPTIONS}
        return {name: conform(name, x, known[name].annotation) if name in known else x for name, x in values.items()}

    return conformed(algorithm.prepare(conformed(given))) if algorithm.prepare else conformed(given)


def _check_agents(algorithm: Algorithm, env: VecEnv) -> None:
    game = Game.of(env)
    if game and not algorithm.plays_games:
        raise UsageError(
            f"{algorithm.name} trains one agent, and this is a PettingZoo env with {len(game.agents)}. Use ippo or "
            "mappo, or decentralized for an algorithm of your choice for each agent."
        )
    if algorithm.plays_games and not game:
        raise UsageError(f"{algorithm.name} needs a PettingZoo env, and this env has one agent. Use ppo2 for it.")
    if game and find_normalizer(env) is not None:
        raise UsageError("Each group of agents is normalised by itself. Leave out VecNormalize.")


def _spec_of_largest_agent(game: Game) -> EnvSpec:
    """Its spaces choose the network and the preset."""
    specs = (EnvSpec(game.observation_spaces[agent], game.action_spaces[agent]) for agent in game.agents)
    return max(specs, key=lambda spec: (bool(spec.image_shapes), math.prod(spec.observations.shape)))


def _run_options(given: Mapping[str, Any]) -> RunOptions:
    options = given.get("options") or RunOptions()
    as_keywords = {name: given[name] for name in given.keys() & RUN_OPTIONS.keys() if given[name] is not None}
    for name in as_keywords.keys() & keywords.set_in(options):
        raise UsageError(f"{name} is given both as an argument and in options. Leave one out.")
    return dataclasses.replace(options, **as_keywords) if as_keywords else options


def _env_has_scale(start: Any, scale: float | None) -> bool:
    """Version 1 gave --reward_scale to the env, never to the algorithm. Repeating the flag mustn't apply it twice."""
    recipe = (start["env"]["recipe"] if isinstance(start, dict) else None) or {}
    is_in_env = scale not in (None, 1) and recipe.get("reward_scale") == scale
    return is_in_env and start.get("settings", {}).get("reward_scale", 1) == 1


def _is_recipe(env: Any) -> bool:
    return env is None or isinstance(env, str | EnvRecipe)


def _was_never_seeded(env: Any) -> bool:
    """As after `gymnasium.make`. Left alone, it would draw a seed that no record has."""
    is_plain = all(type(wrapper).__module__.startswith("gymnasium.") for wrapper in wrappers_of(env))
    return is_plain and isinstance(env, gymnasium.Env) and env.unwrapped._np_random is None


def _is_gymnasium(env: Any) -> bool:
    return any(kind.__module__.startswith("gymnasium.") for kind in type(env).__mro__)
