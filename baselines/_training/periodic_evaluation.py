"""Evaluating during a run, and keeping the best model."""

import contextlib
import functools
import math
from pathlib import Path
from typing import Any, Protocol

from baselines._entrance.masks import with_masks
from baselines._envs.adapter import simulator_of
from baselines._envs.global_random import keeping_global_random_state
from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._storage.run_folder import BEST_MODEL_FILE
from baselines._storage.state_file import State
from baselines._training.env_keeper import EvaluationEnvKeeper
from baselines._training.evaluation import (
    MAX_EPISODE_STEPS,
    Evaluation,
    actor_for,
    evaluation_env,
    for_each_monitored_env,
    play_episodes,
)
from baselines._training.infos import InfoSums
from baselines._training.options import RunOptions
from baselines.bench._monitors import stop_writing_to
from baselines.common.vec_env import VecEnv
from baselines.common.vec_env._base import _reset

_SEED_OFFSET = 5_000  # half-way between the env seeds of two ranks


class EvaluationObserver(Protocol):
    """For an algorithm whose evaluations have a length limit or metrics of their own."""

    max_episode_steps: int

    def watch(self, env: VecEnv, obs: Any) -> None:
        """Gets the raw observations before each step."""

    def metrics(self, result: Evaluation) -> dict[str, float]:
        """Further log keys, once the episodes are over."""

    def get_state(self) -> State: ...

    def set_state(self, state: State) -> None: ...


class PeriodicEvaluation:
    """Rank 0 plays the same seeded episodes each time, so that scores differ only by the policy."""

    def __init__(self, options: RunOptions, model: Any, communicator: Communicator, seed: int, observer: Any) -> None:
        self._observer = observer
        # Rank 0 decides, so that the other ranks needn't be given an env.
        self._is_on, self._interval = communicator.broadcast((options.eval_env is not None, options.eval_interval))
        if not self._is_on and self._interval is not None:
            raise UsageError("eval_interval needs an env to evaluate on. Set eval_env.")
        self._options, self._model, self._communicator, self._seed = options, model, communicator, seed + _SEED_OFFSET
        self._steps, self._latest, self._best = 0, math.nan, -math.inf
        self._keeper: EvaluationEnvKeeper | None = None
        self.lost: list[str] = []
        """What `set_state` could not restore of the env."""
        self.infos: InfoSums | None = None
        """On rank 0, those of the latest evaluation, if there are info_keywords."""

    def open(self, training_env: Any, cleanup: contextlib.ExitStack) -> None:
        if not (self._is_on and self._communicator.is_root):
            return
        with keeping_global_random_state():
            self._env = cleanup.enter_context(evaluation_env(self._model.spec, self._options.eval_env))
        if training_env and _simulators(self._env) & _simulators(training_env):
            raise UsageError("eval_env is the training env, whose episodes it would break. Make a second env.")
        self._keeper = EvaluationEnvKeeper(self._env)
        if self._model.spec.masks_actions:
            with keeping_global_random_state():
                obs = _reset(self._env, self._seed)
            with_masks(self._model.spec, self._env, obs, self._env.reset_infos, "eval_env gives no")
        # Two envs from `make_vec_env` name their monitor files alike, and only training belongs in those.
        files = training_env._monitor_files() if training_env else []
        for_each_monitored_env(self._env, functools.partial(stop_writing_to, files))

    @property
    def latest(self) -> float | None:
        return self._latest if self._is_on else None

    def run_if_due(self, steps: int, folder: Path, *, is_logged: bool, is_last: bool) -> dict[str, float]:
        """The log keys of an evaluation, on every rank, or none."""
        if not (self._is_on and self._is_due(steps, is_logged, is_last)):
            return {}
        scores = self._communicator.broadcast(self._play() if self._communicator.is_root else {})
        self._steps, self._latest = steps, scores["eval_eprewmean"]
        if self._latest >= self._best:
            self._best = self._latest
            if self._communicator.is_root:
                self._model.save(folder / BEST_MODEL_FILE)
        return scores

    def get_state(self) -> State:
        env = self._keeper and self._keeper.get_state()
        state = {"steps": self._steps, "latest": self._latest, "best": self._best, "env": env}
        return state | (self._observer.get_state() if self._observer else {})

    def set_state(self, state: State) -> None:
        self._steps, self._latest, self._best = state["steps"], state["latest"], state["best"]
        if self._observer:
            self._observer.set_state(state)
        if self._keeper is not None:
            self.lost = self._keeper.resume(state.get("env"))

    def _is_due(self, steps: int, is_logged: bool, is_last: bool) -> bool:
        interval = self._interval
        return is_logged if interval is None else is_last or steps // interval > self._steps // interval

    def _play(self) -> dict[str, float]:
        observer, act = self._observer, actor_for(self._model, self._env, self._seed)

        def watched(obs: Any, starts: Any, infos: Any) -> Any:
            observer.watch(self._env, obs)
            return act(obs, starts, infos)

        longest = observer.max_episode_steps if observer else MAX_EPISODE_STEPS
        self.infos = sums = InfoSums(keys) if (keys := self._options.info_keywords) else None
        with keeping_global_random_state():
            result = play_episodes(
                watched if observer else act, self._env, self._options.eval_episodes, self._seed, longest, sums
            )
        of_infos = {f"eval_info/{key}": mean for key, mean in sums.means().items()} if sums else {}
        return log_keys(result) | of_infos | (observer.metrics(result) if observer else {})


def log_keys(result: Evaluation) -> dict[str, float]:
    scores = {"eval_eprewmean": float(result.returns.mean()), "eval_eplenmean": float(result.lengths.mean())}
    scores |= {f"eval_return/{agent}": mean for agent, mean in result.agent_means.items()}
    return scores if result.successes is None else scores | {"eval_success_rate": float(result.successes.mean())}


def _simulators(venv: VecEnv) -> set[int]:
    inner = venv.unwrapped
    envs = [simulator_of(env) for env in getattr(inner, "envs", ())]
    return {id(thing) for thing in (inner, getattr(inner, "vector_env", inner), *envs)}
