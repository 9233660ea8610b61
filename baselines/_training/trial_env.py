"""Episodes that an algorithm plays apart from training, which goes on as it would without them."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from baselines._entrance.spec import EnvSpec
from baselines._envs.acting import Actor
from baselines._envs.global_random import keeping_global_random_state
from baselines._training.evaluation import (
    MAX_EPISODE_STEPS,
    Evaluation,
    evaluation_env,
    for_each_monitored_env,
    play_episodes,
)
from baselines._training.run_state import RunState
from baselines.bench._monitors import pause_monitors, set_paused, stop_writing_to
from baselines.common.vec_env import VecEnv, VecMonitor
from baselines.common.vec_env.vec_env import _layers


class TrialEnv:
    """This rank's eval_env, or else a second env like the training env, or failing that the training env itself."""

    def __init__(self, state: RunState, spec: EnvSpec, eval_env: Any, cleanup: contextlib.ExitStack) -> None:
        self._state, self._own_env = state, None
        self.lost: list[str] = []
        """What a resume could not restore of it."""
        if eval_env is not None or spec.recipe is not None:
            with keeping_global_random_state():
                self._own_env = cleanup.enter_context(evaluation_env(spec, eval_env))
            for_each_monitored_env(self._own_env, functools.partial(stop_writing_to, state.env.venv._monitor_files()))
            self.lost = state.env.keep_test_env(self._own_env)

    def play(self, act: Actor, episodes: int, rng: np.random.Generator, max_steps: int | None = None) -> Evaluation:
        """Whole episodes of `act(obs, starts, infos)`, which reach no monitor file. `rng` seeds the env."""
        seed, restart_seed = rng.integers(2**30, size=2).tolist()
        with keeping_global_random_state(), self._env(restart_seed) as env:
            return play_episodes(act, env, episodes, seed, max_steps or MAX_EPISODE_STEPS)

    @contextlib.contextmanager
    def _env(self, restart_seed: int) -> Iterator[VecEnv]:
        if self._own_env is not None:
            yield self._own_env
            return
        # The training env is lent out, and then brought back to where it was, as for a resume.
        training, before = self._state.env, self._state.env.get_state()
        _pause_all(True, training.venv)
        try:
            yield training.venv
        except BaseException:
            with contextlib.suppress(Exception):  # the workers may be gone, and the first error says why
                _pause_all(False, training.venv)
            raise
        _pause_all(False, training.venv)
        if not training.set_state(before):
            self._state.begin(restart_seed)


def _pause_all(is_paused: bool, venv: VecEnv) -> None:
    set_paused(is_paused, [layer for layer in _layers(venv) if isinstance(layer, VecMonitor)])
    for_each_monitored_env(venv, functools.partial(pause_monitors, is_paused))
