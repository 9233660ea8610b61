"""Making envs the way that the command line does, and its shared flags."""

import argparse
import functools
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium

from baselines import logger
from baselines._arguments import Count, Natural, PathLike, Seed, conform
from baselines._envs.ids import family_of, make_registered, needs_own_process, resolve_id
from baselines._envs.pool_ids import is_pool_id
from baselines._envs.user_wrappers import given_wrappers
from baselines._errors import UsageError
from baselines._flag_values import parse_unknown_args, typed
from baselines._flags import arg_parser, common_arg_parser
from baselines._mpi.launcher import launcher_rank
from baselines._recipe import EnvRecipe
from baselines.bench.monitor import Monitor
from baselines.common.misc_util import set_global_seeds
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv
from baselines.common.vec_env._envpool import make_pool_vec_env
from baselines.common.vec_env._placement import envs_per_worker
from baselines.common.vec_env._pool import WorkerError
from baselines.common.vec_env._shipping import UnpicklableError
from baselines.common.wrappers import _SeededOnce

__all__ = [
    "arg_parser",
    "atari_arg_parser",
    "common_arg_parser",
    "make_env",
    "make_mujoco_env",
    "make_robotics_env",
    "make_vec_env",
    "mujoco_arg_parser",
    "parse_unknown_args",
    "robotics_arg_parser",
]

_SEEDS_PER_RANK = 10_000
_GOAL_KEYS = ("observation", "desired_goal")

atari_arg_parser = mujoco_arg_parser = common_arg_parser


def make_vec_env(
    env_id: str,
    env_type: str | None,
    num_env: int,
    seed: int | None,
    wrapper_kwargs: dict[str, Any] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    start_index: int = 0,
    reward_scale: float = 1.0,
    flatten_dict_observations: bool | None = True,
    gamestate: str | None = None,
    initializer: Callable[..., None] | None = None,
    force_dummy: bool = False,
    wrappers: Sequence[Any] = (),
) -> VecEnv:
    """`num_env` envs from `make_env`, monitored in the logger's folder.

    Env i on rank r gets the seed `seed + 10000 r + i` and writes `r.i.monitor.csv`, with i from `start_index`.
    The envs run in worker processes, at most one for each of this rank's cores, where that is faster and
    `force_dummy` is off. To find out, one spare env may be made and timed. An id `envpool/<task>` gives one pool
    with one monitor file, whose Dict observations stay as they are.
    """
    num_env = conform("num_env", num_env, Count)
    env_id, rank = _current_id(env_id), launcher_rank()
    rank_seed = _seed_of_rank(seed, rank)
    make = functools.partial(
        make_env,
        env_id,
        env_type,
        rank,
        seed=rank_seed,
        reward_scale=reward_scale,
        gamestate=gamestate,
        flatten_dict_observations=flatten_dict_observations,
        wrapper_kwargs=wrapper_kwargs,
        env_kwargs=env_kwargs,
        logger_dir=logger.get_dir(),
        initializer=initializer,
        wrappers=given_wrappers(wrappers),
    )
    subranks = range(start_index, start_index + num_env)
    set_global_seeds(seed)
    if is_pool_id(env_id):
        if wrappers:
            raise UsageError(f"The envs of {env_id} run inside EnvPool, and take no wrappers. Use Gymnasium's id.")
        for subrank in subranks if initializer else ():
            make.keywords["initializer"](mpi_rank=rank, subrank=subrank)
        options = dict(env_kwargs or {}), dict(wrapper_kwargs or {}), reward_scale
        recipe = EnvRecipe(env_id, env_type or family_of(env_id), *options, gamestate=gamestate)
        first_seed = None if rank_seed is None else rank_seed + start_index
        return make_pool_vec_env(recipe, num_env, first_seed, _monitor_path(f"{rank}.{start_index}"))
    is_exclusive = needs_own_process(env_id)  # even one such env would leave no room here for an evaluation env
    if (num_env > 1 or is_exclusive) and not force_dummy:
        # An initializer expects one call for each env, so with one there can be no spare.
        make_spare = None if initializer else functools.partial(make, start_index, logger_dir=None)
        in_series = envs_per_worker(env_id, num_env, make_spare)
        if in_series < num_env or is_exclusive:
            env_fns = [functools.partial(_make_in_worker, make, subrank, rank_seed) for subrank in subranks]
            try:
                return SubprocVecEnv(env_fns, in_series=in_series)
            except (UnpicklableError, WorkerError) as error:
                if is_exclusive:
                    raise
                cause = str(error).splitlines()[-1]
                warnings.warn(f"{env_id} runs in this process, because workers can't make it: {cause}", stacklevel=2)
    return DummyVecEnv([functools.partial(make, subrank) for subrank in subranks])


def make_env(
    env_id: str,
    env_type: str | None,
    mpi_rank: int = 0,
    subrank: int = 0,
    seed: int | None = None,
    reward_scale: float = 1.0,
    gamestate: str | None = None,
    flatten_dict_observations: bool | None = True,
    wrapper_kwargs: dict[str, Any] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    logger_dir: PathLike | None = None,
    initializer: Callable[..., None] | None = None,
    wrappers: Sequence[Any] = (),
) -> gymnasium.Env:
    """One env with a `Monitor` and the wrappers of its family, which `env_type=None` detects.

    Its first reset uses `seed + subrank`. `initializer(mpi_rank=, subrank=)` is called before anything else.
    `flatten_dict_observations=None` flattens a Dict unless it holds an image. `wrappers` are as in `learn`.
    A `render_mode` in `env_kwargs` applies to this env only: a model that is trained on it doesn't keep it.
    """
    if initializer is not None:
        initializer(mpi_rank=mpi_rank, subrank=subrank)
    env_id = _current_id(env_id)
    env_kwargs = dict(env_kwargs or {})
    render_mode = env_kwargs.pop("render_mode", None)
    recipe = EnvRecipe(
        env_id,
        env_type or family_of(env_id),
        env_kwargs,
        dict(wrapper_kwargs or {}),
        reward_scale,
        flatten_dict_observations,
        gamestate,
        wrappers=given_wrappers(wrappers),
    )
    return recipe.build(
        seed=None if seed is None else int(seed) + subrank,
        monitor_path=os.path.join(logger_dir, f"{mpi_rank}.{subrank}") if logger_dir else None,
        render_mode=render_mode,
    )


def make_mujoco_env(env_id: str, seed: int | None, reward_scale: float = 1.0) -> gymnasium.Env:
    """One env that writes `<rank>.monitor.csv`. Rank r gets the seed `seed + 10000 r`."""
    rank = launcher_rank()
    set_global_seeds(seed)
    recipe = EnvRecipe(_current_id(env_id), "mujoco", reward_scale=reward_scale)
    return recipe.build(seed=_seed_of_rank(seed, rank), monitor_path=_monitor_path(rank))


def make_robotics_env(env_id: str, seed: int | None, rank: int = 0) -> gymnasium.Env:
    """A goal env whose `observation` and `desired_goal` are flattened into one, in the order of its space.

    It records `is_success` in `<rank>.monitor.csv`, and gets the seed `seed + 10000 rank`.
    """
    set_global_seeds(seed)
    env = make_registered(resolve_id(_current_id(env_id)), {})
    if not set(_GOAL_KEYS) <= set(getattr(env.observation_space, "keys", tuple)()):
        env.close()
        raise UsageError(f"{env_id} is no goal env: it lacks {' or '.join(_GOAL_KEYS)}. Use make_env for it.")
    env = gymnasium.wrappers.FlattenObservation(gymnasium.wrappers.FilterObservation(env, _GOAL_KEYS))
    env = Monitor(env, _monitor_path(rank), allow_early_resets=True, info_keywords=("is_success",))
    rank_seed = _seed_of_rank(seed, rank)
    return env if rank_seed is None else _SeededOnce(env, rank_seed)


def robotics_arg_parser() -> argparse.ArgumentParser:
    """A parser with --env, --seed and --num-timesteps."""
    parser = arg_parser()
    parser.add_argument("--env", default="FetchReach-v0", help="A goal env's id. Default: FetchReach.")
    parser.add_argument("--seed", type=typed(Seed | None), help="Default: none.")
    parser.add_argument("--num-timesteps", type=typed(Natural), default=10**6, help="Env steps. Default: 1e6.")
    return parser


def _seed_of_rank(seed: int | None, rank: int) -> int | None:
    return None if seed is None else seed + _SEEDS_PER_RANK * rank


def _make_in_worker(make: Callable[[int], gymnasium.Env], subrank: int, rank_seed: int | None) -> gymnasium.Env:
    set_global_seeds(None if rank_seed is None else rank_seed + subrank)
    return make(subrank)


def _monitor_path(name: int | str) -> str | None:
    folder = logger.get_dir()
    return os.path.join(folder, str(name)) if folder else None


def _current_id(env_id: str) -> str:
    """`env_id` or, with a notice, its closest successor."""
    module, colon, name = env_id.rpartition(":")
    registered = resolve_id(env_id)
    if registered != name and launcher_rank() == 0:
        print(f"{name} is not available, so this runs on {registered}.")
    return module + colon + registered
