"""`wrappers` and `frame_stack` for envs that come as objects or functions. An id gets them from its recipe."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium

from baselines._algorithms import Algorithm
from baselines._entrance.adapting import as_vec_env, is_made_here, is_vector_env, made_by
from baselines._entrance.spec import find_normalizer
from baselines._envs.spaces import layout, readable, space_from_state
from baselines._envs.user_wrappers import UserWrapper, check_are_given, given_wrappers, wrapped
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe, recipe_of
from baselines._stored_settings import stored_recipe
from baselines.bench._monitors import monitors_of
from baselines.common.vec_env import VecEnv, VecFrameStack


def saved_in(model: Any) -> EnvRecipe | None:
    """What has the wrappers and the stack of a saved model."""
    if not isinstance(model, dict):
        return None
    return stored_recipe(model["env"]["recipe"] or model["env"].get("wrapping"), model.get("path", "the model"))


def wrappers_for(env: Any, asked: Sequence[Any] | None, start: Any) -> tuple[UserWrapper, ...]:
    """Those of the call, or else those of the saved model, unless `env` may have them already."""
    if asked is not None:
        return given_wrappers(asked)
    saved = saved_in(start)
    if saved is None or not saved.wrappers or _wrappers_in(env) == saved.wrappers:
        return ()
    if is_vector_env(env) or (isinstance(env, gymnasium.Wrapper) and getattr(env.spec, "additional_wrappers", True)):
        raise UsageError(
            f"{start['path']} was trained with the wrappers {_listed(saved)}. Pass them as wrappers, or wrappers=[] "
            "if env has them already."
        )
    check_are_given(saved.wrappers, start["path"], "learn")
    return saved.wrappers


def frames_lacking(venv: VecEnv, start: Any) -> int:
    """The stack of the saved model, unless the env's observations fit it as they are."""
    saved = saved_in(start)
    if saved is None or saved.frame_stack == 1:
        return 1
    fits = layout(readable(venv.observation_space)) == layout(space_from_state(start["env"]["observation_space"]))
    return 1 if fits else saved.frame_stack


def with_wrappers(env: Any, wrappers: tuple[UserWrapper, ...], keyword: str) -> Any:
    if not wrappers or _wrappers_in(env) == wrappers:
        return env
    if is_vector_env(env):
        raise UsageError(f"wrappers are for single envs, and {keyword} is a vector env. Give an id or a function.")
    if monitors_of(env):
        raise UsageError(f"{keyword} has a Monitor, which would miss what wrappers do to episodes. Leave it out.")
    recipe = recipe_of(env) if isinstance(env, gymnasium.Env) else None
    env = wrapped(env, wrappers)
    if recipe is not None:
        vars(env)["_recipe"] = dataclasses.replace(recipe, wrappers=wrappers)
    return env


def with_stack(venv: VecEnv, frames: int, wrappers: tuple[UserWrapper, ...]) -> VecEnv:
    """It also notes what was added, for a model whose env has no recipe."""
    if frames > 1 and find_normalizer(venv) is not None:
        raise UsageError("frame_stack has to go inside VecNormalize. Leave that out, and set normalize=True.")
    if frames > 1:
        venv = VecFrameStack(venv, frames)
    if wrappers or frames > 1:
        vars(venv)["_wrapping"] = EnvRecipe(
            "", "other", frame_stack=frames, stacks_on_first_axis=True, wrappers=wrappers
        )
    return venv


def like(added: EnvRecipe | None, eval_env: Any) -> Any:
    """`eval_env` with what training's env got. A vector env is as its owner has set it up."""
    if added is None or is_vector_env(eval_env) or not (added.wrappers or added.frame_stack > 1):
        return eval_env
    is_of_game = added.env_type in ("atari", "retro")

    def prepared(env: Any) -> Any:
        is_ready = is_vector_env(env) or (is_of_game and monitors_of(env))
        if is_ready:
            return env
        own = recipe_of(env) if isinstance(env, gymnasium.Env) else None
        env = with_wrappers(env, added.wrappers, "eval_env")
        has_stack = is_of_game or added.frame_stack in (1, own and own.frame_stack)
        return env if has_stack else VecFrameStack(as_vec_env(env), added.frame_stack)

    return (lambda: prepared(made_by(eval_env))) if is_made_here(eval_env) else prepared(eval_env)


def check_can_stack(algorithm: Algorithm, frames: int) -> None:
    if frames > 1 and algorithm.plays_games:
        raise UsageError("frame_stack is for one agent. Use a recurrent network, or a PettingZoo wrapper that stacks.")
    if frames > 1 and algorithm.keeps_dict_observations:
        raise UsageError(
            f"{algorithm.name} needs each part of an observation as the env gave it. Leave out frame_stack."
        )


def check_same(saved: EnvRecipe | None, now: EnvRecipe | None, folder: Path) -> None:
    if _listed(saved) != _listed(now):
        raise UsageError(
            f"The run in {folder} can't be resumed with other settings: wrappers were {_listed(saved)} and are now "
            f"{_listed(now)}. Set them back, or start a new run from its model with load_path."
        )


def change(saved: EnvRecipe | None, now: EnvRecipe | None) -> str | None:
    """A sentence, if a model now gets other wrappers than it had."""
    if saved is None or not saved.wrappers or _listed(saved) == _listed(now):
        return None
    return f"The model was trained with the wrappers {_listed(saved)}, and now has {_listed(now)}."


def _wrappers_in(env: Any) -> tuple[UserWrapper, ...]:
    recipe = env._recipe() if isinstance(env, VecEnv) else recipe_of(env) if isinstance(env, gymnasium.Env) else None
    return recipe.wrappers if recipe else ()


def _listed(recipe: EnvRecipe | None) -> str:
    return ", ".join(wrapper.text for wrapper in recipe.wrappers) if recipe and recipe.wrappers else "none"
