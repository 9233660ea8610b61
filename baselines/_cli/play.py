"""Watching a policy."""

import contextlib
import itertools
import os
import sys
from typing import Any

from baselines._errors import import_extra

_DRAWN_BY_PYGAME = ("classic_control", "toy_text", "box2d")


def has_screen() -> bool:
    variables = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    return sys.platform != "linux" or any(os.environ.get(name) for name in variables)


def check_can_draw(env_type: str) -> None:
    if env_type in _DRAWN_BY_PYGAME:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        import_extra("pygame", "video", "Drawing this env")


def play(
    model: Any, env: Any, episodes: int | None = None, seed: int | None = None, deterministic: bool = True
) -> None:
    """Print each episode's return, for ever by default. Ctrl-C is the normal way to end it."""
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(env):
        (obs, _), state, done = env.reset(seed=seed), None, True
        for _ in itertools.count() if episodes is None else range(episodes):
            info: dict[str, Any] = {}
            while "episode" not in info:
                action, state = model.predict(obs, state=state, done=done, deterministic=deterministic)
                obs, _, terminated, truncated, info = env.step(action)
                if done := terminated or truncated:
                    obs, _ = env.reset()
            print(f"episode_rew={info['episode']['r']}", flush=True)


def open_window(model: Any) -> Any:
    """The model's env, drawing itself in a window where that is possible."""
    if not has_screen():
        print("There is no display, so only the returns are shown.")
        return model.make_env()
    env = model.make_env()
    if "human" not in env.metadata.get("render_modes", ()) and "rgb_array" not in env.metadata.get("render_modes", ()):
        print("This env can't draw itself, so only the returns are shown.")
        return env
    env.close()
    return model.make_env(render_mode="human")
