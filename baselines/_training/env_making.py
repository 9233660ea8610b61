"""From a run's `env` and the keywords that go with it to a vector env."""

import contextlib
import dataclasses
import functools
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium

from baselines._algorithms import Algorithm
from baselines._arguments import Count, conform
from baselines._entrance.adapting import as_vec_env, is_made_here, is_vector_env, made_by, monitored
from baselines._envs.ids import FAMILIES, family_of, ids_in_family, needs_own_process
from baselines._envs.user_wrappers import given_wrappers
from baselines._errors import UsageError, suggest
from baselines._legacy.old_model import OldModel
from baselines._mpi.launcher import launcher_rank, launcher_size
from baselines._recipe import GAME_FRAMES, EnvRecipe
from baselines._stored_settings import stored_recipe
from baselines._sweep.processes import NO_WORKERS
from baselines._training import wrapping
from baselines._training.keywords import env_preset
from baselines.common.cmd_util import _current_id, make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack
from baselines.common.vec_env.vec_video_recorder import VecVideoRecorder

ONLY_FOR_IDS = ("env_kwargs", "reward_scale", "gamestate", "save_video_interval")


def env_type_and_id(env: str, env_type: str | None) -> tuple[str, str]:
    """The family and a current id. A family's name as `env` picks one of its envs."""
    if env in FAMILIES and ids_in_family(env):
        env = ids_in_family(env)[0]
    env_id = _current_id(env)
    return _checked_family(env_type, family_of(env_id)), env_id


def recipe_for(asked: Mapping[str, Any], start: Any, algorithm: Algorithm, uses_preset: bool = True) -> EnvRecipe:
    """For an id, or for no env but that of `start`: a saved model, or the recipe that one has. Keywords win."""
    env, family, trained_on = asked.get("env"), asked.get("env_type"), start
    if isinstance(start, dict):
        trained_on = stored_recipe(start["env"]["recipe"], start["path"])
    if env == "":
        raise UsageError("The env's id is empty. Give one, as in --env=CartPole-v1.")
    if env is None and isinstance(start, OldModel):
        raise UsageError(f"{start.path} is a model of OpenAI Baselines, whose files name no env. Give --env, or env.")
    if env is None and trained_on is None:
        cause = f"{start['path']} was trained on an env object that it can't make again" if start else "There is no env"
        raise UsageError(f"{cause}. Give --env, or env.")
    env_type, env_id = env_type_and_id(env or trained_on.registered_id(), family)
    base = (
        start.recipe(env_id, env_type) if isinstance(start, OldModel) else trained_on and trained_on.adapted_to(env_id)
    )
    if base is None or family not in (None, base.env_type):
        stored = start if isinstance(start, EnvRecipe) else None
        base = EnvRecipe(
            env_id, env_type, frame_stack=GAME_FRAMES if uses_preset and env_type in ("atari", "retro") else 1
        ).wrapped_like(wrapping.saved_in(start) if isinstance(start, dict) else stored)
    base = base.with_kwargs(asked.get("env_kwargs") or {})
    if asked.get("wrappers") is not None:
        base = dataclasses.replace(base, wrappers=given_wrappers(asked["wrappers"]))
    if (frames := conform("frame_stack", asked.get("frame_stack"), Count | None)) not in (None, base.frame_stack):
        base = dataclasses.replace(
            base, frame_stack=frames, stacks_on_first_axis=frames > 1
        )  # if the images ask for it
    wrapping.check_can_stack(algorithm, base.frame_stack)
    base.check_is_whole()
    changes = {name: asked[name] for name in ("reward_scale", "gamestate") if asked.get(name) is not None}
    changes |= {"flatten_dict_observations": False} if algorithm.keeps_dict_observations else {}
    return dataclasses.replace(base, **changes)


def envs_of_preset(algorithm: Algorithm, family: str, uses_preset: bool, actors: int) -> int:
    """On each rank. Actors share the preset's, so that an update stays as it was tuned."""
    return math.ceil((env_preset(algorithm, family).get("num_env", 1) if uses_preset else 1) / max(actors, 1))


def env_from_recipe(
    recipe: EnvRecipe,
    num_env: int,
    seed: int | None,
    asked: Mapping[str, Any],
    folder: Any,
    place: tuple[int, int] | None = None,
) -> VecEnv:
    """All but the normaliser. Its monitors write to the logger's folder, and its videos go to `folder`.

    `place` is this rank's index among those that have envs, and their number. By default all ranks have.
    """
    interval = asked.get("save_video_interval") or 0
    records = interval > 0 and (place[0] if place else launcher_rank()) == 0 and folder is not None
    env = make_vec_env(
        recipe.env_id,
        recipe.env_type,
        num_env,
        seed,
        wrapper_kwargs=recipe.wrapper_kwargs,
        env_kwargs=recipe.env_kwargs | ({"render_mode": "rgb_array"} if records else {}),
        reward_scale=recipe.reward_scale,
        flatten_dict_observations=recipe.flatten_dict_observations,
        gamestate=recipe.gamestate,
        force_dummy=os.getenv(NO_WORKERS) == "1" and not needs_own_process(recipe.env_id),
        wrappers=recipe.wrappers,
    )
    if records:
        stride = num_env * (place[1] if place else launcher_size())  # the run's steps in one here
        length = asked.get("save_video_length", 200)
        env = VecVideoRecorder(env, str(Path(folder, "videos")), lambda step: step * stride % interval < stride, length)
    if recipe.frame_stack > 1:
        env = VecFrameStack(env, recipe.frame_stack, last_axis=not recipe.stacks_on_first_axis)
    return env


def env_from_object(
    asked: Mapping[str, Any],
    algorithm: Algorithm,
    uses_preset: bool,
    earlier_count: int | None,
    start: Any,
    actors: int = 0,
) -> tuple[VecEnv, str]:
    """For an env, or a function that makes one. It also gives the family whose preset suits so many envs."""
    for name in (name for name in ONLY_FOR_IDS if asked.get(name)):
        raise UsageError(f"{name} applies to envs that are made from an id. Give an id, or leave it out.")
    make, wanted = asked["env"] if is_made_here(asked["env"]) else None, asked.get("num_env")
    envs = [made_by(make) if make else asked["env"]]
    env_id = getattr(getattr(envs[0], "spec", None), "id", None)
    family = _checked_family(asked.get("env_type"), family_of(env_id) if env_id in gymnasium.registry else "other")
    of_preset = envs_of_preset(algorithm, family, uses_preset, actors)
    with contextlib.ExitStack() as on_failure:
        if make and not is_vector_env(envs[0]):
            on_failure.callback(lambda: [env.close() for env in envs if hasattr(env, "close")])
            while len(envs) < (wanted or earlier_count or of_preset) and (another := make()) is not envs[0]:
                envs.append(another)
        wrappers = wrapping.wrappers_for(envs[0], asked.get("wrappers"), start)
        ready = [wrapping.with_wrappers(env, wrappers, "env") for env in envs]
        venv = as_vec_env(DummyVecEnv([functools.partial(monitored, env) for env in ready]) if envs[1:] else ready[0])
        frames = asked.get("frame_stack") or (1 if is_vector_env(envs[0]) else wrapping.frames_lacking(venv, start))
        wrapping.check_can_stack(algorithm, frames)
        venv = wrapping.with_stack(venv, frames, wrappers)
        if wanted not in (None, venv.num_envs):
            raise UsageError(
                f"num_env is {wanted}, and env holds {venv.num_envs}. Leave it out, or give an id or a function that "
                "makes a new env each time."
            )
        on_failure.pop_all()
    is_too_few = venv.num_envs < of_preset and wanted is None and asked.get("env_type") is None
    return venv, "other" if is_too_few else family


def _checked_family(chosen: str | None, detected: str) -> str:
    if chosen not in (None, detected, "other", *FAMILIES):
        raise UsageError(f"There is no env type {chosen!r}. {suggest(str(chosen), (*FAMILIES, 'other'))}")
    return chosen or detected
