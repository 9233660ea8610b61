"""The noiseless episodes at the end of each epoch, which leave training as it would be without them."""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from baselines._envs.global_random import keeping_global_random_state
from baselines._envs.monitors import stop_writing_to
from baselines._training import notices
from baselines._training.evaluation import MAX_EPISODE_STEPS, evaluation_env, for_each_monitored_env, play_episodes
from baselines._training.run import Run
from baselines.common.vec_env import VecEnv
from baselines.her._collector import Collector
from baselines.her._model import Model
from baselines.her._monitors import not_writing


class TestRollouts:
    """They run on eval_env, or else on a second env like the training env, or failing that on the training env."""

    def __init__(
        self, run: Run, model: Model, collector: Collector, episodes: int, with_targets: bool, longest: int | None
    ) -> None:
        self._run, self._model, self._collector = run, model, collector
        self._episodes, self._with_targets = episodes, with_targets
        self._longest = longest or MAX_EPISODE_STEPS
        self._own_env: VecEnv | None = None

    def open(self, cleanup: contextlib.ExitStack) -> None:
        interface, given = self._model._interface, self._run.options.eval_env
        if self._episodes and (given is not None or interface.recipe is not None):
            with keeping_global_random_state():
                self._own_env = cleanup.enter_context(evaluation_env(interface, given))
            for_each_monitored_env(self._own_env, functools.partial(stop_writing_to, self._run.env._monitor_files()))
            self._run.say(*notices.not_restored(self._run.training_env.keep_test_env(self._own_env)))

    def play(self, epoch: int) -> dict[str, float]:
        """The log keys, over all ranks, which call this together."""
        if not self._episodes:
            return {}
        run, model = self._run, self._model
        test_seed, restart_seed = np.random.default_rng([run.seed, run.communicator.rank, run.update]).integers(
            2**30, size=2
        )
        seen: list[np.ndarray] = []
        with_values = model._on_encoded(model._graphs[self._with_targets])

        def act(obs: Any, starts: Any, infos: Any) -> np.ndarray:
            seen.append(encoded := model._interface.observations.encode(obs))
            outputs = with_values(encoded)[0] if self._with_targets else model._outputs(encoded)
            return model._unit.to_env(np.tanh(outputs))

        with keeping_global_random_state(), self._env(int(restart_seed)) as env:
            result = play_episodes(act, env, self._episodes, int(test_seed), self._longest)
        successes = math.nan if result.successes is None else result.successes.sum()
        values = with_values(np.concatenate(seen))[1]
        sums = np.array([self._episodes, successes, result.returns.sum(), values.sum(), len(values)], float)
        episodes, successes, returns, value_sum, steps = run.communicator.sum(sums).tolist()
        return {
            "test/episode": int(episodes) * (epoch + 1),
            "test/success_rate": successes / episodes,
            "test/return": returns / episodes,
            "test/mean_Q": value_sum / steps,
        }

    @contextlib.contextmanager
    def _env(self, restart_seed: int) -> Iterator[VecEnv]:
        if self._own_env is not None:
            yield self._own_env
            return
        # The training env is lent out, and then brought back to where it was, as for a resume.
        training, venv = self._run.training_env, self._run.env
        state = training.get_state()
        with not_writing(venv):
            yield venv
        if not training.set_state(state):
            self._collector.begin(training.start(restart_seed))
