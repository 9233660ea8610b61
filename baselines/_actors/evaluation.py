"""Evaluating snapshots of the model on a rank of its own, for which training never waits."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from baselines._actors.links import RankLink
from baselines._errors import UsageError
from baselines._mpi.communicator import ALONE, Communicator
from baselines._recipe import EnvRecipe
from baselines._storage.model_file import MODEL_FORMAT
from baselines._storage.run_folder import BEST_MODEL_FILE, SNAPSHOTS
from baselines._storage.state_file import State
from baselines._training import wrapping
from baselines._training.evaluation import MAX_EPISODE_STEPS
from baselines._training.options import RunOptions
from baselines._training.periodic_evaluation import PeriodicEvaluation
from baselines.common.vec_env._shipping import pack_registry, with_registry

_SNAPSHOTS_IN_A_RUN = 20


class RankEvaluation(PeriodicEvaluation):
    """The learners' side. Rank 0 has the `link`. An evaluator that falls behind skips to the newest snapshot."""

    def __init__(self, setup: Any, model: Any, observer: Any, link: RankLink | None) -> None:
        if observer is not None:
            raise UsageError(f"{setup.algorithm.name} looks on at its own evaluations. Leave out evaluator.")
        options, total = setup.options, setup.arguments["total_timesteps"]
        interval = options.eval_interval or (total and max(total // _SNAPSHOTS_IN_A_RUN, 1)) or None
        always_on = dataclasses.replace(options, eval_env=True, eval_interval=interval)
        super().__init__(always_on, model, setup.communicator, setup.seed, None)
        self._setup, self._link = setup, link
        self._waiting: tuple[int, State] | None = None
        self._under_way: tuple[int, State, Callable[[], dict[str, float]]] | None = None

    def open(self, training_env: Any, cleanup: contextlib.ExitStack) -> None:
        setup, options = self._setup, self._setup.options
        env_id = options.eval_env if isinstance(options.eval_env, str) else None
        plain = RunOptions(eval_env=env_id, eval_episodes=options.eval_episodes, info_keywords=options.info_keywords)

        def open_on_its_rank() -> None:
            if self._link is not None:
                added = setup.recipe or setup.wrapping
                self._link.ask("open", pack_registry(), self._model, plain, setup.seed, added)()

        self._communicator.together(open_on_its_rank)

    def run_if_due(self, steps: int, folder: Path, *, is_logged: bool, is_last: bool) -> dict[str, float]:
        """The log keys of an evaluation that has ended since the last call. At the last, it waits for its own."""
        if self._is_due(steps, is_logged, is_last):
            self._steps = steps
            if self._link is not None:
                self._waiting = steps, self._model.get_state()
                MODEL_FORMAT.write(folder / SNAPSHOTS / f"step-{steps:012d}.safetensors", self._waiting[1])
        scores = self._exchange(folder, is_last)
        scores = self._communicator.broadcast((is_last and self._exchange(folder, True)) or scores)
        if scores:
            self._latest = scores["eval_eprewmean"]
        return scores

    def _exchange(self, folder: Path, waits: bool) -> dict[str, float]:
        scores: dict[str, float] = {}
        if self._link is None:
            return scores
        if self._under_way and (waits or self._link.has_answer()):
            (steps, snapshot, answer), self._under_way = self._under_way, None
            scores = answer() | {"eval_steps": steps}
            if scores["eval_eprewmean"] >= self._best:
                self._best = scores["eval_eprewmean"]
                MODEL_FORMAT.write(folder / BEST_MODEL_FILE, snapshot)
        if self._waiting and not self._under_way:
            self._under_way, self._waiting = (*self._waiting, self._link.ask("play", self._waiting[1])), None
        return scores


class Evaluator:
    """The other side. `given` are the keywords of this rank's own call, and `check` raises once the run is over."""

    max_episode_steps = MAX_EPISODE_STEPS

    def __init__(self, given: Mapping[str, Any], check: Callable[[], None]) -> None:
        self._given, self._check, self._cleanup = given, check, contextlib.ExitStack()

    def close(self) -> None:
        self._cleanup.close()

    def open(self, registry: Any, model: Any, options: RunOptions, seed: int, added: EnvRecipe | None) -> None:
        self.close()
        if options.eval_env is None:  # this rank's training env is free
            given = self._given
            own = given.get("eval_env"), getattr(given.get("options"), "eval_env", None), given.get("env")
            if (env := next((env for env in own if env is not None), None)) is None:
                raise UsageError("There is no env to evaluate on. Set eval_env.")
            options = dataclasses.replace(options, eval_env=wrapping.like(added, env))
        self._model = model
        self._evaluation = PeriodicEvaluation(options, self._model, Communicator(ALONE), seed, self)
        with_registry([lambda: self._evaluation.open(None, self._cleanup)], registry)[0]()

    def play(self, snapshot: State) -> dict[str, float]:
        self._model.set_state(snapshot)
        return self._evaluation._play()

    def watch(self, env: Any, obs: Any) -> None:
        self._check()

    def metrics(self, result: Any) -> dict[str, float]:
        return {}
