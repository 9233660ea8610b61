"""`baselines play`, and the --play flag: watching a policy."""

import contextlib
import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any

from baselines._arguments import Count
from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.saved_model import model_parser, open_model
from baselines._envs.drawing import draw, has_window_system
from baselines._envs.games import RETURNS
from baselines._envs.video import VideoWriter, find_ffmpeg
from baselines._errors import import_extra
from baselines._flag_values import typed
from baselines._storage.atomic import check_writable_file, replacing
from baselines._training.evaluation import actor_for, env_for_model, with_rewards
from baselines.bench._monitors import episode_in

_DRAWN_BY_PYGAME = ("classic_control", "toy_text", "box2d")
_LONGEST_FILMED_EPISODE = 30_000


def main(args: Sequence[str]) -> None:
    with exiting_on_bad_input():
        parser = model_parser("play", "Show a saved model in a window, or film it.")
        parser.add_argument(
            "--episodes", type=typed(Count), metavar="N", help="Default: until Ctrl-C, or one for a video."
        )
        parser.add_argument("--video", metavar="FILE", help="Writes an mp4 file instead of opening a window.")
        flags = parser.parse(args)
        if flags.video is not None:
            check_writable_file(flags.video, "--video")
            find_ffmpeg()
        model = open_model(flags)
        settings = {"env_id": flags.env, "seed": flags.seed, "stochastic": flags.stochastic}
        if flags.video is None:
            show(model, episodes=flags.episodes, **settings)
        else:
            film(model, flags.video, episodes=flags.episodes or 1, **settings)


def check_can_show(env_type: str) -> None:
    if env_type in _DRAWN_BY_PYGAME and has_window_system():
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        import_extra("pygame", "video", "Showing this env")


def show(model: Any, env_id: str | None = None, **settings: Any) -> None:
    """Play in a window, where there can be one."""
    env = env_for_model(model.spec, env_id)
    if not has_window_system():
        print("There is no display, so only the returns are shown. baselines play --video makes a film.")
    elif {"human", "rgb_array"} & set(env.metadata.get("render_modes", ())):
        env.close()
        check_can_show(model.spec.recipe.env_type if model.spec.recipe else "other")
        env = env_for_model(model.spec, env_id, "human")
    else:
        print("This env can't draw itself, so only the returns are shown.")
    if settings.get("episodes") is None:
        print("Playing until Ctrl-C.")
    _play(model, env, lambda: None, None, **settings)


def film(model: Any, path: str, env_id: str | None, **settings: Any) -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    env = env_for_model(model.spec, env_id, "rgb_array")
    with replacing(path) as scratch, VideoWriter(scratch, env.metadata.get("render_fps")) as video:
        _play(model, env, lambda: video.write(draw(env)), _LONGEST_FILMED_EPISODE, **settings)
    print(f"Video: {path}")


def _play(
    model: Any,
    env: Any,
    take_picture: Callable[[], None],
    max_steps: int | None,
    episodes: int | None = None,
    seed: int | None = None,
    stochastic: bool = False,
) -> None:
    """Print each episode's return, for ever by default. Ctrl-C is a normal way to end it."""
    act = actor_for(model, env, seed, not stochastic)
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(env):
        for episode in itertools.islice(itertools.count(), episodes):
            (obs, info), is_start, reward = env.reset(seed=None if episode else seed), True, 0.0
            take_picture()
            for _ in itertools.islice(itertools.count(), max_steps):
                obs, reward, terminated, truncated, info = env.step(act(obs, is_start, with_rewards([info], [reward])))
                is_start = terminated or truncated
                take_picture()
                if report := episode_in(info):
                    of_agents = (f"{agent}={total:.6g}" for agent, total in info.get(RETURNS, {}).items())
                    print(f"episode_rew={report['r']}", *of_agents, flush=True)
                    break
                if is_start:  # only a life has ended
                    obs, info = env.reset()
            else:
                print(f"The episode was ended after {max_steps:,} steps.")
