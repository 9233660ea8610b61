"""The chores of a run, so that a `learn()` holds only its algorithm."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np
import threadpoolctl

from baselines import logger
from baselines._errors import NonFiniteError, UsageError
from baselines._mpi.launcher import abort_at_exit, launcher_rank, writes_to_terminal
from baselines._mpi.team import Team
from baselines._storage.log_marks import sync_files
from baselines._storage.model_file import MODEL_FORMAT, read_model
from baselines._storage.run_folder import CHECKPOINTS, MODEL_FILE
from baselines._storage.state_file import State
from baselines._training import notices, settings, signals
from baselines._training.callbacks import RunStatus, StopAtReturn
from baselines._training.checkpointing import CheckpointWriter, Restored, read_newest
from baselines._training.episodes import Episode, EpisodeStatistics
from baselines._training.finite import NonFiniteUpdateError, check_update
from baselines._training.limits import OPEN_END, Limits
from baselines._training.loading import start_from_old_model
from baselines._training.metadata import describe_run
from baselines._training.options import CommandOptions, RunOptions
from baselines._training.periodic_evaluation import PeriodicEvaluation
from baselines._training.progress import Clock, progress_bar
from baselines._training.run_files import RunFiles
from baselines._training.run_state import RunState
from baselines._training.training_env import TrainingEnv
from baselines.common.misc_util import set_global_seeds
from baselines.common.schedules import _of_remaining


class Run:
    """Seeds, the env, logs, evaluation, callbacks, checkpoints and signals, on every rank.

        with Run("name", arguments) as run:
            model, collector = ...                  # from run.env and run.rng
            for update in run.updates(model, collector, steps_per_update):
                ...
                run.record(episodes)
                run.finish_update(metrics, log=True)

    `arguments` are all those of `learn()`. Whatever lasts from one update to the next has to be in `run.rng` or
    in one of the objects that `updates` gets. No file is touched until `updates` has checked everything.
    """

    def __init__(
        self, algorithm: str, arguments: Mapping[str, Any], episode_window: int = 100, limits: Limits | None = None
    ) -> None:
        self._algorithm, self.arguments = algorithm, dict(arguments)
        self.options = _with_eval_env(arguments["options"] or RunOptions(), arguments.get("eval_env"))
        bootstrap = self.options.bootstrap_time_limits
        self.bootstrap_time_limits = arguments["gamma"] < 1 if bootstrap is None else bootstrap
        self.team = Team(arguments.get("comm"))
        self._files = RunFiles(self.options, self.team)

        self._restored = read_newest(self._files.folder, self.team) if self.options.resume else None
        self._saved_model = self._restored.model if self._restored else None
        if arguments["load_path"] is not None:
            old_or_resumed = start_from_old_model(algorithm, self.arguments, self._saved_model)
            self._saved_model = old_or_resumed or read_model(arguments["load_path"])
        self.seed: int = arguments["seed"]
        if self.seed is None:
            self.seed = self._restored.run["seed"] if self._restored else self.team.broadcast(np.random.randint(2**31))
        self.seeds_env = arguments["seed"] is not None or isinstance(arguments["env"], str)
        """An env object keeps the seed that its owner gave it, unless `learn` was given one."""
        set_global_seeds(self.seed)
        self.rng = np.random.default_rng([self.seed, launcher_rank()])

        self.episodes = EpisodeStatistics(self.team, episode_window)
        self.clock = Clock()
        self.update = self.steps = self.total_steps = 0
        self._settings = settings.learning_arguments(arguments)
        self._stop_requests = signals.StopRequests()
        self._signal: int | None = None
        self._is_stopped = self._is_training = False
        self._limits = limits or Limits()
        self._targets = [callback for callback in self.options.callbacks if isinstance(callback, StopAtReturn)]
        if self.options.target_return is not None:
            self._targets.append(StopAtReturn(self.options.target_return))
        self.asked_steps: int | None = arguments["total_timesteps"]
        self.has_steps = bool(self.asked_steps) or any(self._limits)
        self.is_from_scratch = arguments["load_path"] is None
        """Whether all that the model knows came from steps that this run still has."""
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self.training_env = TrainingEnv(self.arguments["env"], self._saved_model, self.team, self._cleanup)
        self.env = self.training_env.venv
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        self._cleanup.close()
        if isinstance(error, NonFiniteError) and self._is_training:
            error.args = (f"{error} {notices.last_good_checkpoint(self._checkpoints.newest)}",)
        is_refusal = isinstance(error, UsageError) and not self._is_training
        if error is not None and self.team.size > 1 and not (is_refusal or isinstance(error, NonFiniteUpdateError)):
            abort_at_exit()  # even if the caller catches it, the other ranks would wait for ever
        if error is None and self._signal is not None:
            signals.pass_on(self._signal)

    def schedule(self, name: str, setting: float | Callable[[float], float]) -> Callable[[], float]:
        """The current value of a constant, or of a function of f, which is 1 at the first update and falls to 0."""
        value_at = self._checked_schedule(name, setting)
        return lambda: value_at(1 - (self.steps - self.steps_per_update) / self.total_steps)

    def progress_schedule(self, name: str, function: Callable[[float], float]) -> Callable[[], float]:
        """The current value of a function of p, which rises from 0 to 1 and is read at the update's last step."""
        value_at = self._checked_schedule(name, function)
        return lambda: value_at((self.steps - 1) / self.total_steps)

    def compare_by(self, name: str, summary: str) -> None:
        """A resume then compares this in place of the argument `name`."""
        self._settings[name] = summary

    def _checked_schedule(self, name: str, setting: float | Callable[[float], float]) -> Callable[[float], float]:
        value_at = _of_remaining(name, setting)
        if callable(self.arguments[name]):  # functions can only be compared by what they give
            self._settings[name] = "a schedule through " + ", ".join(f"{value_at(f):.9g}" for f in (1, 0.6, 0.3, 0.01))
        return value_at

    def updates(
        self,
        model: Any,
        collector: Any,
        steps_on_this_rank: int,
        *,
        replay: Any = None,
        before_first: Callable[[], Any] | None = None,
        best: Any = None,
        evaluation: Callable[..., PeriodicEvaluation] = PeriodicEvaluation,
    ) -> Iterator[int]:
        """Start or resume the run, count its updates from 1, and save the model at the end.

        `collector` and `replay` have `get_state` and `set_state`; the first also `begin`, for a reset's observations.
        `best` has them too, and `restore`, which may change the model after the last checkpoint of a finished run.
        With no collector the env is left alone, and the steps are gradient steps, which all ranks take together.
        """
        self._model = model
        self._cleanup.callback(model._interface.freeze)
        description = describe_run(self._algorithm, self.arguments, self.options, self.seed, self.training_env, model)
        self._settings = settings.to_compare(description, self._settings, self.bootstrap_time_limits)
        if self._restored:
            settings.check_same_settings(self._restored.run["settings"], self._settings, self._files.folder)
        if self._saved_model:
            model._set_state(self._saved_model)
        if not self.has_steps:
            return
        self._evaluation = evaluation(self.options, model, self.team, self.seed)
        self._evaluation.open(self.env, self._cleanup)

        self._state = RunState(
            self.seed, self.rng, self.training_env, self.episodes, self._evaluation, collector, replay, best
        )
        self._files.open(self._cleanup, self._restored, description)
        if collector is not None:
            self.episodes.ensure_monitor_file(self.env, self._files.folder, self._cleanup)
        start_file = None if self._restored or not self._saved_model else self._saved_model["path"]
        moves_its_start = self.team.broadcast(start_file is not None and not os.path.exists(start_file))
        self._start([steps_on_this_rank] if collector is None else self.team.gather(steps_on_this_rank))
        if moves_its_start and self.options.checkpoint_interval != 0:
            self._try_checkpoint()  # the same command could no longer find its load_path
        if before_first is not None:
            before_first()
        while self.steps < self.total_steps and not self._is_stopped:
            self.update += 1
            self.steps += self.steps_per_update
            yield self.update
        self._finish()

    def record(self, episodes: list[Episode]) -> None:
        """Share what this rank has seen with the others: its episodes and its normaliser's statistics."""
        self.episodes.add(episodes)
        self.training_env.merge_statistics()

    def finish_update(self, metrics: Mapping[str, Any], *, log: bool, stop: bool = False) -> None:
        """Do what is due after an update. Metrics with "loss" in their name must be finite. `stop` ends the run."""
        check_update({name: value for name, value in metrics.items() if "loss" in name}, self.update, self.steps)
        if self._has_reached_limit():
            self.total_steps = self.steps
        is_last = self.steps >= self.total_steps
        scores = self._evaluation.run_if_due(self.steps, self._files.folder, is_logged=log or is_last, is_last=is_last)
        row = {**metrics, **scores}
        wants_stop = self._callbacks_stop(row) or self.has_reached_target()

        wishes = self.team.gather(
            (stop or wants_stop, self._stop_requests.received, self._checkpoints.is_due(self.steps))
        )
        stops, received, dues = zip(*wishes, strict=True)
        self._signal = next(filter(None, received), None)
        self._is_stopped = any(stops) or self._signal is not None
        if log or scores or is_last or any(stops):
            logger.logkvs(row)
            logger.dumpkvs()
            self.clock.note_log(self.steps)
        if any(stops) and not is_last:
            self.say(notices.stopped_early(self.steps, self.has_reached_target()))
        save_interval = self.arguments.get("save_interval")
        if save_interval and self.team.is_root and (self.update == 1 or self.update % save_interval == 0):
            MODEL_FORMAT.write(self._files.folder / CHECKPOINTS / f"{self.update:05d}", self.sound_model_state())
        if dues[0] and not (is_last or self._is_stopped):
            self._try_checkpoint()
        self._show_progress(self.steps, self.episodes.mean_return)

    def _start(self, shares: list[int]) -> None:
        options, restored = self.options, self._restored
        self._restored = self._saved_model = None  # a replay's copy mustn't stay in memory
        self._checkpoints = CheckpointWriter(
            self._files.folder,
            self.team,
            options.checkpoint_interval,
            options.keep_checkpoints,
            restored.checkpoint if restored else None,
        )
        self.training_env.share_statistics()
        if restored:
            self._resume(restored)
        elif self._state.collector is not None:
            self._state.collector.begin(self.training_env.start(self.seed if self.seeds_env else None))
            self.training_env.merge_statistics()

        self.steps_per_update = sum(shares)
        asked = self._limits.steps(self.asked_steps, self.steps_per_update)
        self.clock.start(self.steps, restored.run["elapsed"] if restored else 0.0)
        if self._has_reached_limit():
            asked = self.steps
        updates_left = max((asked - self.steps) // self.steps_per_update, 0 if restored else 1)
        self.total_steps = self.steps + updates_left * self.steps_per_update
        self._is_stopped = any(self.team.gather(self.has_reached_target()))
        if restored and (self._is_stopped or not updates_left):
            self.say(notices.nothing_left(self.steps, self._is_stopped))
        else:
            earlier_total = restored.run["total_steps"] if restored else None
            self.say(
                *notices.plan(self._algorithm, self.seed, asked, self.total_steps, shares, updates_left, earlier_total)
            )

        # NumPy's products here are small, and idle BLAS threads spin on the cores that TensorFlow needs.
        self._cleanup.enter_context(threadpoolctl.threadpool_limits(1, user_api="blas"))
        self._cleanup.enter_context(self._stop_requests.listening(owns_process=self._command is not None))
        wants_bar = writes_to_terminal() if options.progress is None else options.progress
        self._show_progress: Callable[[int, float], None] = lambda steps, mean_return: None
        if wants_bar and self.team.is_root:
            bar = progress_bar(self._algorithm, self.steps, None if asked == OPEN_END else self.total_steps)
            self._show_progress = self._cleanup.enter_context(bar)
        self._is_training = True

    def _resume(self, restored: Restored) -> None:
        self.update, self.steps = restored.run["update"], restored.run["steps"]
        envs_differ, replay_is_lost = self._state.restore(restored)
        self.is_from_scratch &= not replay_is_lost
        self.say(
            *notices.resumed(restored, self.team.size, envs_differ, replay_is_lost, self.training_env.silent_wrappers())
        )

    def _finish(self) -> None:
        newest = self._checkpoints.newest
        keeps_checkpoints = self._files.is_chosen and self.options.checkpoint_interval != 0
        model_state = self.sound_model_state()
        if newest is None or newest.steps < self.steps:
            if self._signal is not None:
                self._write_checkpoint()
            elif keeps_checkpoints:
                self._try_checkpoint()
        is_interrupted = self.steps < self.total_steps and self._signal is not None
        if self._state.best is not None and not is_interrupted:
            self._state.best.restore()
            model_state = self.sound_model_state()
        if self.team.is_root:
            MODEL_FORMAT.write(self._files.folder / MODEL_FILE, model_state)
            self._files.record_end(is_interrupted, is_early=self.steps < self.total_steps, seconds=self.clock.elapsed)
        if is_interrupted:
            self.say(notices.how_to_resume(self.steps, self._files.folder, self._command, self.team.size))
        else:  # a command only has its results left to save, but a script may have more runs to do
            self._signal = None if self._command else self._signal or self._stop_requests.received
        self.team.barrier()  # a rank that ends now must not take the others with it in mid-write

    def _try_checkpoint(self) -> None:
        try:
            self._write_checkpoint()
        except OSError as error:
            self.say(notices.checkpoint_failed(error, self._checkpoints.newest))

    def _write_checkpoint(self) -> None:
        model_state = self.sound_model_state()
        sync_files(filter(None, [*self.env._monitor_files(), self.episodes.monitor_file]))

        def root_states() -> tuple[State, State]:
            return model_state, {
                "settings": self._settings,
                "seed": self.seed,
                "ranks": self.team.size,
                "update": self.update,
                "steps": self.steps,
                "total_steps": self.total_steps,
                "elapsed": self.clock.elapsed,
                **self._state.of_all_ranks(),
                "logs": self._files.mark_logs(),
            }

        self._checkpoints.write(self.steps, self._state.of_this_rank(), self._state.of_replay(), root_states)

    def sound_model_state(self) -> State:
        """The last step of an update can ruin the weights while its loss is still finite."""
        state = self._model._get_state()
        check_update({f"The weight {name}": array for name, array in state["weights"].items()}, self.update, self.steps)
        return state

    def _status(self, metrics: Mapping[str, Any]) -> RunStatus:
        return RunStatus(
            steps=self.steps,
            total_steps=self.total_steps,
            update=self.update,
            metrics=metrics,
            model=self._model,
            episodes=self.episodes.count,
            mean_return=self.episodes.mean_return,
            eval_return=self._evaluation.latest,
            rank=self.team.rank,
        )

    def _has_reached_limit(self) -> bool:
        episodes, seconds = self._limits.episodes, self._limits.seconds
        return 0 < episodes <= self.episodes.count or (
            seconds > 0 and self.team.broadcast(self.clock.elapsed >= seconds)
        )

    def has_reached_target(self) -> bool:
        return any(target(self._status({})) for target in self._targets)

    def _callbacks_stop(self, row: Mapping[str, Any]) -> bool:
        if not self.options.callbacks:
            return False
        status = self._status(row)
        answers = [callback(status) for callback in self.options.callbacks]  # all are called, whatever one says
        return any(answers)

    @property
    def _command(self) -> list[str] | None:
        return self.options.command if isinstance(self.options, CommandOptions) else None

    def say(self, *lines: str) -> None:
        for line in lines if self.team.is_root else ():
            logger.log(line, level=logger.WARN if line.startswith("Warning") else logger.INFO)


def _with_eval_env(options: RunOptions, eval_env: Any) -> RunOptions:
    if eval_env is not None and options.eval_env is not None:
        raise UsageError("eval_env is given both as an argument and in options. Leave one out.")
    return options if eval_env is None else dataclasses.replace(options, eval_env=eval_env)
