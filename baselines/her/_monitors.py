"""Keeping test episodes out of the monitor files. Env workers import this, so it needs no TensorFlow."""

from collections.abc import Iterable
from typing import Any

from baselines.bench.monitor import _monitors


def swap_writers(monitors: Iterable[Any], pause: bool) -> None:
    for monitor in monitors:
        if pause:
            monitor._paused_writer, monitor.results_writer = monitor.results_writer, None
        else:
            monitor.results_writer = monitor._paused_writer


def pause_writing(env: Any) -> None:
    swap_writers(_monitors(env), pause=True)


def resume_writing(env: Any) -> None:
    swap_writers(_monitors(env), pause=False)
