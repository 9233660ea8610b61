"""Keeping test episodes out of the monitor files. Env workers import this, so it needs no TensorFlow."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from baselines._envs.monitors import monitors_of
from baselines.common.vec_env import VecEnv, VecMonitor
from baselines.common.vec_env.vec_env import _layers


@contextlib.contextmanager
def not_writing(venv: VecEnv) -> Iterator[None]:
    _pause_all(True, venv)
    try:
        yield
    except BaseException:
        with contextlib.suppress(Exception):  # the workers may be gone, and the first error says why
            _pause_all(False, venv)
        raise
    _pause_all(False, venv)


def _pause_all(is_paused: bool, venv: VecEnv) -> None:
    _pause(is_paused, [layer for layer in _layers(venv) if isinstance(layer, VecMonitor)])
    if venv.unwrapped._monitor_files():
        venv.unwrapped._apply(functools.partial(_pause_env, is_paused), list(range(venv.num_envs)))


def _pause_env(is_paused: bool, env: Any) -> None:
    _pause(is_paused, monitors_of(env))


def _pause(is_paused: bool, monitors: Iterable[Any]) -> None:
    for monitor in monitors:
        if is_paused:
            monitor._paused_writer, monitor.results_writer = monitor.results_writer, None
        else:
            monitor.results_writer = monitor._paused_writer
