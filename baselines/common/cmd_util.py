"""Making envs the way that the command line does, and its shared flags."""

import functools
import os
from collections.abc import Callable
from typing import Any

import gymnasium

from baselines import logger
from baselines._arguments import Count, PathLike, conform
from baselines._envs.ids import family_of, resolve_id
from baselines._envs.recipe import EnvRecipe
from baselines._flags import arg_parser, common_arg_parser, parse_unknown_args
from baselines._mpi.launcher import launcher_rank
from baselines.common.misc_util import set_global_seeds
from baselines.common.vec_env import DummyVecEnv, VecEnv

__all__ = ["arg_parser", "common_arg_parser", "make_env", "make_vec_env", "parse_unknown_args"]

_SEEDS_PER_RANK = 10_000


def make_vec_env(
    env_id: str,
    env_type: str | None,
    num_env: int,
    seed: int | None,
    wrapper_kwargs: dict[str, Any] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    start_index: int = 0,
    reward_scale: float = 1.0,
    flatten_dict_observations: bool = True,
    gamestate: str | None = None,
    initializer: Callable[..., None] | None = None,
    force_dummy: bool = False,
) -> VecEnv:
    """`num_env` envs from `make_env`, monitored in the logger's folder.

    Env i on rank r gets the seed `seed + 10000 r + i` and writes `r.i.monitor.csv`, with i from `start_index`.
    """
    num_env = conform("num_env", num_env, Count)
    rank = launcher_rank()
    make = functools.partial(
        make_env,
        _current_id(env_id),
        env_type,
        rank,
        seed=None if seed is None else seed + _SEEDS_PER_RANK * rank,
        reward_scale=reward_scale,
        gamestate=gamestate,
        flatten_dict_observations=flatten_dict_observations,
        wrapper_kwargs=wrapper_kwargs,
        env_kwargs=env_kwargs,
        logger_dir=logger.get_dir(),
        initializer=initializer,
    )
    set_global_seeds(seed)
    return DummyVecEnv([functools.partial(make, start_index + index) for index in range(num_env)])


def make_env(
    env_id: str,
    env_type: str | None,
    mpi_rank: int = 0,
    subrank: int = 0,
    seed: int | None = None,
    reward_scale: float = 1.0,
    gamestate: str | None = None,
    flatten_dict_observations: bool = True,
    wrapper_kwargs: dict[str, Any] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    logger_dir: PathLike | None = None,
    initializer: Callable[..., None] | None = None,
) -> gymnasium.Env:
    """One env with a `Monitor` and the wrappers of its family, which `env_type=None` detects.

    Its first reset uses `seed + subrank`. `initializer(mpi_rank=, subrank=)` is called before anything else.
    """
    if initializer is not None:
        initializer(mpi_rank=mpi_rank, subrank=subrank)
    env_id = _current_id(env_id)
    recipe = EnvRecipe(
        env_id,
        env_type or family_of(env_id),
        dict(env_kwargs or {}),
        dict(wrapper_kwargs or {}),
        reward_scale,
        flatten_dict_observations,
        gamestate,
    )
    return recipe.build(
        seed=None if seed is None else int(seed) + subrank,
        monitor_path=os.path.join(logger_dir, f"{mpi_rank}.{subrank}") if logger_dir else None,
    )


def _current_id(env_id: str) -> str:
    """`env_id` or, with a notice, its closest successor."""
    module, colon, name = env_id.rpartition(":")
    registered = resolve_id(env_id)
    if registered != name and launcher_rank() == 0:
        print(f"{name} is not available, so this runs on {registered}.")
    return module + colon + registered
