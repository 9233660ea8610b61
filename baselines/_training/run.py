"""The chores of a run, so that a `learn()` holds only its algorithm."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import threadpoolctl

from baselines import logger
from baselines._envs.entrance import is_made_here
from baselines._envs.spaces import layout, left_out_notice
from baselines._envs.spec import scaling_as
from baselines._errors import NonFiniteError, RanksDivergedError, UsageError
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import abort_at_exit, launcher_rank, survey_host, writes_to_terminal
from baselines._stop_signals import CLOSED_PIPE
from baselines._storage.metadata_file import COMPLETED, FINISHED, INTERRUPTED, STOPPED_EARLY
from baselines._storage.model_file import MODEL_FORMAT, read_model
from baselines._storage.run_folder import CHECKPOINTS
from baselines._storage.state_file import State
from baselines._training import agreement, notices, settings, signals
from baselines._training.callbacks import RunStatus, StopAtReturn
from baselines._training.checkpointing import CheckpointWriter, Restored, read_newest
from baselines._training.episodes import Episode, EpisodeStatistics
from baselines._training.finite import NonFiniteUpdateError, check_update
from baselines._training.limits import OPEN_END, Limits
from baselines._training.loading import start_from_old_model
from baselines._training.metadata import describe_run
from baselines._training.options import Command, CommandOptions, RunOptions
from baselines._training.periodic_evaluation import PeriodicEvaluation
from baselines._training.progress import Clock, consoles, progress_bar
from baselines._training.run_files import RunFiles
from baselines._training.run_state import RunState
from baselines._training.saving import Position, Saver
from baselines._training.sizes import SizeGuard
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
        self,
        algorithm: str,
        arguments: Mapping[str, Any],
        episode_window: int = 100,
        limits: Limits | None = None,
        start_file: Path | None = None,
    ) -> None:
        """`start_file` takes the place of load_path if it exists, unless the run resumes."""
        self._algorithm, self.arguments = algorithm, dict(arguments)
        self.options = _with_eval_env(arguments["options"] or RunOptions(), arguments.get("eval_env"))
        bootstrap = self.options.bootstrap_time_limits
        self.bootstrap_time_limits = arguments["gamma"] < 1 if bootstrap is None else bootstrap
        self.communicator = Communicator(arguments.get("comm"))
        survey_host(self.communicator.comm)
        if self.communicator.size > 1:
            agreement.check_same_on_all_ranks(
                self.communicator, settings.for_all_ranks(algorithm, arguments, self.options)
            )
        self._files = RunFiles(self.options, self.communicator)

        self._restored = read_newest(self._files.folder, self.communicator) if self.options.resume else None
        self._saved_model = self._restored.model if self._restored else None
        if self._restored:
            self.communicator.together(lambda: self._take_earlier_start(start_file))
        elif start_file is not None and start_file.exists():
            self.arguments["load_path"] = start_file
        if self.arguments["load_path"] is not None:
            old_or_resumed = start_from_old_model(algorithm, self.arguments, self._saved_model)
            self._saved_model = old_or_resumed or read_model(self.arguments["load_path"])
        self.seed: int = arguments["seed"]
        if self.seed is None:
            self.seed = (
                self._restored.run["seed"] if self._restored else self.communicator.broadcast(np.random.randint(2**31))
            )
        self.seeds_env = arguments["seed"] is not None or is_made_here(arguments["env"])
        """An env object keeps the seed that its owner gave it, unless `learn` was given one."""
        set_global_seeds(self.seed)
        self.rng = np.random.default_rng([self.seed, launcher_rank()])

        self.episodes = EpisodeStatistics(self.communicator, episode_window)
        self.clock = Clock()
        self.update = self.steps = self.total_steps = 0
        self._settings = settings.learning_arguments(arguments)
        self._stop_requests = signals.StopRequests()
        self._signal: int | None = None
        self._is_stopped = self._is_training = self._keeps_record = False
        self._limits = limits or Limits()
        self._targets = [callback for callback in self.options.callbacks if isinstance(callback, StopAtReturn)]
        if self.options.target_return is not None:
            self._targets.append(StopAtReturn(self.options.target_return))
        self.asked_steps: int | None = arguments["total_timesteps"]
        self.has_steps = bool(self.asked_steps) or any(self._limits)
        self.is_from_scratch = self.arguments["load_path"] is None
        """Whether all that the model knows came from steps that this run still has."""

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(scaling_as(self._saved_model))
            self.training_env = TrainingEnv(self.arguments["env"], self._saved_model, self.communicator, cleanup)
            self.env = self.training_env.venv
            spaces = {"observation_space": self.env.observation_space, "action_space": self.env.action_space}
            agreement.check_same_on_all_ranks(
                self.communicator, {name: layout(space) for name, space in spaces.items()}
            )
            self._sizes = SizeGuard(
                self._algorithm, self.arguments, self.env, self._saved_model, self.has_steps, cleanup
            )
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        with self._cleanup:
            if error is not None and self._is_training:
                self._saver.rescue(error, is_mid_update=self._saver.position.update < self.update)
        if isinstance(error, NonFiniteError) and self._is_training:
            error.args = (f"{error} {notices.last_good_checkpoint(self._saver.checkpoints.newest)}",)
        is_refusal = isinstance(error, UsageError) and not self._is_training
        is_on_all_ranks = is_refusal or isinstance(error, NonFiniteUpdateError | RanksDivergedError)
        if error is not None and self.communicator.size > 1 and not is_on_all_ranks:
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
        self._sizes.finish()
        self._model = model
        self._cleanup.callback(model._interface.freeze)
        description = describe_run(self._algorithm, self.arguments, self.options, self.seed, self.training_env, model)
        checksum = self._files.earlier.get("load_sha256") if self._restored else None
        description["load_sha256"] = checksum or settings.start_checksum(self.arguments["load_path"])
        self._settings = settings.to_compare(description, self._settings, self.bootstrap_time_limits)
        if self._restored:
            settings.check_same_settings(self._restored.run["settings"], self._settings, self._files.folder)
        if self._saved_model:
            model._set_state(self._saved_model)
        if not self.has_steps:
            return
        self._check_ranks_start_alike()
        self._evaluation = evaluation(self.options, model, self.communicator, self.seed)
        self._evaluation.open(self.env, self._cleanup)

        self._state = RunState(
            self.seed, self.rng, self.training_env, self.episodes, self._evaluation, collector, replay, best
        )
        self._files.open(self._cleanup, self._restored, description)
        self.say(*left_out_notice(self.env.observation_space))
        if collector is not None:
            self.episodes.ensure_monitor_file(self.env, self._files.folder, self._cleanup)
        start_file = None if self._restored or not self._saved_model else self._saved_model["path"]
        moves_its_start = self.communicator.broadcast(start_file is not None and not os.path.exists(start_file))
        self._start([steps_on_this_rank] if collector is None else self.communicator.gather(steps_on_this_rank))
        if not self._keeps_record:
            self._files.record_start()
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
        self._saver.position, self._saver.has_unsaved_work = Position(self.update, self.steps, self.total_steps), True
        is_last = self.steps >= self.total_steps
        row, is_logged = dict(metrics), log or is_last
        try:
            scores = self._evaluation.run_if_due(self.steps, self._files.folder, is_logged=is_logged, is_last=is_last)
            row |= scores
            wants_stop = self._callbacks_stop(row) or self.has_reached_target()
        except Exception:
            if is_logged and self.communicator.size == 1:  # the update is whole, and a resume may go on from it
                with contextlib.suppress(OSError):
                    self._log(row)
            raise

        number = self._stop_requests.received or (CLOSED_PIPE if self._has_lost_its_reader() else None)
        wishes = self.communicator.gather((stop or wants_stop, number, self._saver.checkpoints.is_due(self.steps)))
        stops, received, dues = zip(*wishes, strict=True)
        self._signal = next(filter(None, received), None)
        self._is_stopped = any(stops) or self._signal is not None
        if is_logged or scores or any(stops):
            self._log(row)
        if any(stops) and not is_last:
            self.say(notices.stopped_early(self.steps, self.has_reached_target()))
        save_interval = self.arguments.get("save_interval")
        if save_interval and self.communicator.is_root and (self.update == 1 or self.update % save_interval == 0):
            MODEL_FORMAT.write(self._files.folder / CHECKPOINTS / f"{self.update:05d}", self.sound_model_state())
        if dues[0] and not (is_last or self._is_stopped):
            self._try_checkpoint()
        self._show_progress(self.steps, self.episodes.mean_return)

    def _log(self, row: Mapping[str, Any]) -> None:
        logger.logkvs(row)
        logger.dumpkvs()
        self.clock.note_log(self.steps)

    def _start(self, shares: list[int]) -> None:
        options, restored = self.options, self._restored
        self._restored = self._saved_model = None  # a replay's copy mustn't stay in memory
        checkpoints = CheckpointWriter(
            self._files.folder,
            self.communicator,
            options.checkpoint_interval,
            options.keep_checkpoints,
            restored.checkpoint if restored else None,
        )
        self._saver = Saver(
            self._model, self._state, self._files, checkpoints, self._settings, self.clock, self._command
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
        self._is_stopped = any(self.communicator.gather(self.has_reached_target()))
        if restored and (self._is_stopped or not updates_left):
            # Neither a command that is submitted again nor an older, shorter one changes what the run was.
            stated = self._files.earlier_arguments.get("total_timesteps")
            goal = stated if isinstance(stated, int) and stated > (self.asked_steps or stated) else self.steps
            if max(asked, self.steps_per_update) < self.steps:
                goal = max(goal, restored.run["total_steps"])
            is_finished = self._files.earlier.get("ended") in FINISHED
            self._keeps_record = is_finished or goal > self.steps
            self.say(notices.nothing_left(self.steps, self.steps if is_finished else goal, self._is_stopped))
        else:
            earlier_total = restored.run["total_steps"] if restored else None
            self.say(
                *notices.plan(self._algorithm, self.seed, asked, self.total_steps, shares, updates_left, earlier_total)
            )

        # NumPy's products here are small, and idle BLAS threads spin on the cores that TensorFlow needs.
        self._cleanup.enter_context(threadpoolctl.threadpool_limits(1, user_api="blas"))
        self._cleanup.enter_context(self._stop_requests.listening(self._saver.rescue if self._command else None))
        self._consoles = consoles()
        self._saver.position = Position(self.update, self.steps, self.total_steps)
        wants_bar = writes_to_terminal() if options.progress is None else options.progress
        self._show_progress: Callable[[int, float], None] = lambda steps, mean_return: None
        if wants_bar and self.communicator.is_root:
            bar = progress_bar(self._algorithm, self.steps, None if asked == OPEN_END else self.total_steps)
            self._show_progress = self._cleanup.enter_context(bar)
        self._is_training = True

    def _take_earlier_start(self, start_file: Path | None) -> None:
        given, files = self.arguments["load_path"], self._files
        if start_file is not None and files.earlier_arguments.get("load_path") == str(start_file):
            given = None
        self.arguments["load_path"] = settings.check_same_start(files.earlier, given, files.folder)

    def _check_ranks_start_alike(self) -> None:
        """What only shows once the env and the model are made: the normaliser, the schedules and the loaded weights."""
        if self.communicator.size > 1:
            schedules = {name: self._settings.get(name) for name, value in self.arguments.items() if callable(value)}
            agreement.check_same_on_all_ranks(
                self.communicator, {"normalize": self._settings["normalize"], **schedules}
            )
            if difference := agreement.differing_weight(self.communicator, self._model._get_state()["weights"]):
                raise UsageError(f"{difference} at the start. Give all ranks the same load_path.")

    def _resume(self, restored: Restored) -> None:
        self.update, self.steps = restored.run["update"], restored.run["steps"]
        envs, replay_is_lost = self._state.restore(restored)
        self.is_from_scratch &= not replay_is_lost
        self.say(*notices.resumed(restored, self.communicator.size, envs, replay_is_lost))

    def _finish(self) -> None:
        saver, newest = self._saver, self._saver.checkpoints.newest
        keeps_checkpoints = self._files.is_chosen and self.options.checkpoint_interval != 0
        if (newest is None or newest.steps < self.steps) and (keeps_checkpoints or self._signal is not None):
            self._try_checkpoint()
        is_early = self.steps < self.total_steps
        is_interrupted = is_early and self._signal is not None
        saver.may_checkpoint = False  # the model may now become another than that of the last update
        if self._state.best is not None and not is_interrupted:
            self.sound_model_state()
            self._state.best.restore()
        ended = INTERRUPTED if is_interrupted else STOPPED_EARLY if is_early else COMPLETED
        saver.write_final_model(None if self._keeps_record else ended)
        if is_interrupted:
            self.say(saver.whereabouts([saver.model_file]))
        else:  # a command only has its results left to save, but a script may have more runs to do
            self._signal = None if self._command else self._signal or self._stop_requests.received
        self.communicator.barrier()  # a rank that ends now must not take the others with it in mid-write

    def _try_checkpoint(self) -> None:
        try:
            self._saver.write_checkpoint()
        except OSError as error:
            self.say(notices.checkpoint_failed(error, self._saver.checkpoints.newest))

    def sound_model_state(self) -> State:
        return self._saver.sound_model_state(self.update, self.steps)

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
            rank=self.communicator.rank,
        )

    def _has_lost_its_reader(self) -> bool:
        return any(isinstance(console._fault, BrokenPipeError) for console in self._consoles)

    def _has_reached_limit(self) -> bool:
        episodes, seconds = self._limits.episodes, self._limits.seconds
        return 0 < episodes <= self.episodes.count or (
            seconds > 0 and self.communicator.broadcast(self.clock.elapsed >= seconds)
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
    def _command(self) -> Command | None:
        return self.options.command if isinstance(self.options, CommandOptions) else None

    def say(self, *lines: str) -> None:
        for line in lines if self.communicator.is_root else ():
            logger.log(line, level=logger.WARN if line.startswith("Warning") else logger.INFO)


def _with_eval_env(options: RunOptions, eval_env: Any) -> RunOptions:
    if eval_env is not None and options.eval_env is not None:
        raise UsageError("eval_env is given both as an argument and in options. Leave one out.")
    return options if eval_env is None else dataclasses.replace(options, eval_env=eval_env)
