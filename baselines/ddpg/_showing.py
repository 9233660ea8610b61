"""Showing an env while it is stepped."""

from collections.abc import Callable
from typing import Any

from baselines._training.evaluation import for_each_monitored_env
from baselines.common.vec_env import VecEnv


def viewer(env: VecEnv, is_on: bool) -> Callable[[], Any]:
    """A function to call at each step."""
    if not is_on:
        return lambda: None
    for_each_monitored_env(env, _let_draw)
    return env.render


def _let_draw(env: Any) -> None:
    """An env that was made from an id has no render mode, and Gymnasium's envs read theirs at each drawing."""
    if env.render_mode is None and "rgb_array" in env.metadata.get("render_modes", ()):
        env.unwrapped.render_mode = "rgb_array"
