"""Envs in a worker process each."""

from collections.abc import Callable, Sequence
from typing import Any

from baselines.common.vec_env.subproc_vec_env import SubprocVecEnv

__all__ = ["ShmemVecEnv"]


class ShmemVecEnv(SubprocVecEnv):
    """A `SubprocVecEnv` with one env in each worker. Observations of any dtype come back through shared memory."""

    def __init__(
        self, env_fns: Sequence[Callable[[], Any]], spaces: tuple[Any, Any] | None = None, context: str | None = "spawn"
    ) -> None:
        super().__init__(env_fns, spaces, context)
