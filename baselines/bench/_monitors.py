"""Finding the monitors among an env's wrappers, and their reports among its infos."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import gymnasium

from baselines.bench.monitor import Monitor


def episode_in(info: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """What a monitor reported, if anything. An env may use the same key for something else."""
    episode = info.get("episode")
    return episode if isinstance(episode, Mapping) and "r" in episode and "l" in episode else None


def wrappers_of(env: Any) -> Iterator[Any]:
    """From the outside in."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def monitors_of(env: Any) -> list[Monitor]:
    return [wrapper for wrapper in wrappers_of(env) if isinstance(wrapper, Monitor)]


def give_up_episode(env: Any) -> None:
    """Let the next reset cut the current episode short, which a strict monitor would refuse."""
    for monitor in monitors_of(env):
        monitor.needs_reset = True


def stop_writing_to(files: Collection[str | None], env: Any) -> None:
    for monitor in monitors_of(env):
        if monitor.results_writer and monitor.results_writer.path in files:
            monitor.results_writer.close()
            monitor.results_writer = None


def pause_monitors(is_paused: bool, env: Any) -> None:
    set_paused(is_paused, monitors_of(env))


def set_paused(is_paused: bool, monitors: Iterable[Any]) -> None:
    """A paused monitor still reports episodes, but writes none."""
    for monitor in monitors:
        if is_paused:
            monitor._paused_writer, monitor.results_writer = monitor.results_writer, None
        else:
            monitor.results_writer = monitor._paused_writer


def monitor_files_of(env: Any) -> list[str | None]:
    """For each `Monitor` around `env`, the file that it writes, or None."""
    return [monitor.results_writer.path if monitor.results_writer else None for monitor in monitors_of(env)]
