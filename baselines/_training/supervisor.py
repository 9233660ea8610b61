"""The chores around a run's updates: its start, logs, evaluation, callbacks, checkpoints, signals and end."""

import contextlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import threadpoolctl

from baselines import logger
from baselines._envs.normalizer import settings_in
from baselines._envs.spaces import left_out_notice
from baselines._errors import NonFiniteError, RanksDivergedError, UsageError
from baselines._mpi.launcher import abort_at_exit
from baselines._stop_signals import CLOSED_PIPE
from baselines._storage.metadata_file import COMPLETED, FAILED, FINISHED, INTERRUPTED, STOPPED_EARLY, recorded_flags
from baselines._storage.model_file import MODEL_FORMAT
from baselines._storage.run_folder import CHECKPOINTS
from baselines._storage.state_file import State
from baselines._training import agreement, notices, settings, signals
from baselines._training.callbacks import RunStatus, StopAtReturn
from baselines._training.checkpointing import CheckpointWriter, Restored
from baselines._training.config_record import record_config
from baselines._training.earlier_replay import load_replay
from baselines._training.finite import NonFiniteUpdateError
from baselines._training.limits import OPEN_END, Limits
from baselines._training.periodic_evaluation import PeriodicEvaluation
from baselines._training.progress import Clock, consoles, progress_bar, wants_bar
from baselines._training.run_state import RunState
from baselines._training.saving import Position, Saver
from baselines._training.setup import Setup
from baselines._training.tracking import tracked_settings


class Supervisor:
    """Every rank has one. No file is touched until `check` has passed and `start` is called."""

    def __init__(self, setup: Setup, state: RunState, cleanup: contextlib.ExitStack) -> None:
        self._setup, self._state, self._cleanup = setup, state, cleanup
        self._files, self._ranks, self._options = setup.files, setup.communicator, setup.options
        self._command: Any = getattr(setup.options, "command", None)
        self.clock, self.limits = Clock(), Limits()
        self.update = self.steps = self.previous_steps = self.total_steps = self.steps_per_update = 0
        self.is_checked = self.is_stopped = self.is_training = self.has_lost_replay = self._keeps_record = False
        self._stop_requests = signals.StopRequests()
        self._signal: int | None = None
        self._ended = FAILED
        self._targets = [callback for callback in self._options.callbacks if isinstance(callback, StopAtReturn)]
        if self._options.target_return is not None:
            self._targets.append(StopAtReturn(self._options.target_return))

    def check(self, model: Any, summaries: Mapping[str, Any], bootstrap_time_limits: bool) -> None:
        """Hold the run against its checkpoint, and load the model. `summaries` stand for some of the arguments."""
        setup, self._model, self.is_checked = self._setup, model, True
        self._description = self._describe()
        compared = settings.learning_arguments(setup.algorithm, setup.arguments) | dict(summaries)
        self._settings = settings.to_compare(self._description, compared, bootstrap_time_limits)
        if setup.restored:
            settings.check_same_settings(
                setup.algorithm, setup.restored.run["settings"], self._settings, self._files.folder
            )
        if setup.saved_model:
            model.set_state(setup.saved_model)

    def start(self, steps_on_this_rank: int, observer: Any) -> None:
        """Take the run's folder, and begin or resume."""
        setup, state, ranks, files = self._setup, self._state, self._ranks, self._files
        restored, saved = setup.restored, setup.saved_model
        self._check_has_episodes()
        self._check_ranks_start_alike()
        ranks.together(state.callbacks.check)
        if saved and not restored and setup.arguments["load_replay"]:
            setup.notices.append(load_replay(state.own.get("replay"), Path(saved["path"]), self._settings, ranks))
        if self._options.evaluator:
            state.evaluation = setup.crew.evaluation(setup, self._model, observer)
        else:
            state.evaluation = PeriodicEvaluation(self._options, self._model, ranks, setup.seed, observer)
        state.evaluation.open(setup.env, self._cleanup)
        files.open(self._cleanup, restored, self._description)
        self.say(*setup.notices)
        if setup.env is not None:
            self.say(*left_out_notice(setup.env.observation_space))
            state.env.share_statistics()
        if state.steps_env:
            state.episodes.ensure_monitor_file(state.env.venv, files.folder, self._cleanup)
        moves_its_start = ranks.broadcast(bool(saved and not restored and not os.path.exists(saved["path"])))
        setup.restored = setup.saved_model = None  # a replay's copy mustn't stay in memory
        options, newest = self._options, restored.checkpoint if restored else None
        checkpoints = CheckpointWriter(
            files.folder, ranks, options.checkpoint_interval, options.keep_checkpoints, newest
        )
        self._saver = Saver(
            self._model, state, files, checkpoints, self._settings, self.clock, self._command, setup.job_size
        )
        is_exact = True
        if restored:
            self.update, self.steps = restored.run["update"], restored.run["steps"]
            envs, self.has_lost_replay = state.restore(restored)
            is_exact = envs.can_go_on and not (envs.lost or self.has_lost_replay or restored.run.get("is_mid_update"))
            self.say(*notices.resumed(restored, ranks.size, envs, self.has_lost_replay))
            self._pass_on_warnings()
        elif state.steps_env:
            state.begin(setup.seed if setup.seeds_env else None)
            state.env.merge_statistics()
        is_open_ended = self._plan(
            ranks.gather(steps_on_this_rank) if state.steps_env else [steps_on_this_rank], restored
        )
        self._watch(is_open_ended)
        if not self._keeps_record:
            files.record_start()
            record_config(setup, files.folder, is_exact)
            files.begin_run(tracked_settings(self._description), lambda: self.steps)
        self._tell_callbacks("on_start")
        if moves_its_start and options.checkpoint_interval != 0:
            self._try_checkpoint()  # the same command could no longer find its load_path

    def begin_update(self) -> None:
        self.update, self.previous_steps, self._state.episodes.latest = self.update + 1, self.steps, []
        self.steps += self.steps_per_update

    def finish_update(self, own_keys: Callable[[], dict[str, Any]], is_logged: bool, stop: bool) -> None:
        """Do what is due after an update. The row is only made if something wants it."""
        limits, saver, evaluation = self.limits, self._saver, self._state.evaluation
        if (limits.episodes or limits.seconds) and self._has_reached_limit():
            self.total_steps = self.steps
        saver.position, saver.has_unsaved_work = Position(self.update, self.steps, self.total_steps), True
        is_last = self.steps >= self.total_steps
        is_logged = is_logged or is_last
        if self._options.info_keywords and self._state.steps_env:
            # Once an episode has ended, every kind of step has been seen.
            self.say(*self._state.infos.merge(self.steps, bool(self._state.episodes.latest) or is_last))
        self.say(*self._setup.horizon.warnings(self._state.episodes.latest))
        row = self._row(own_keys) if is_logged or self._options.callbacks else None
        try:
            scores = evaluation.run_if_due(self.steps, self._files.folder, is_logged=is_logged, is_last=is_last)
            if scores:
                row = (row or self._row(own_keys)) | scores
            if row and scores and not self._state.steps_env:  # it has no other episodes
                row["run/return"] = evaluation.latest
                self.say(*self._state.infos.warnings([evaluation.infos], True) if evaluation.infos else ())
            wants_stop = self._callbacks_stop(row or {}) or self.has_reached_target()
        except Exception:
            if is_logged and row and self._ranks.size == 1:  # the update is whole, and a resume may go on from it
                with contextlib.suppress(OSError):
                    self._log(row)
            raise
        number = self._stop_requests.received or (self._setup.crew and self._setup.crew.office.signal)
        number = number or (CLOSED_PIPE if self._has_lost_its_reader() else None)
        wishes = self._ranks.gather((stop or wants_stop, number, saver.checkpoints.is_due(self.steps)))
        stops, received, dues = zip(*wishes, strict=True)
        self._signal = next(filter(None, received), None)
        self.is_stopped = any(stops) or self._signal is not None
        if is_logged or scores or any(stops):
            self._log(row or self._row(own_keys))
        if any(stops) and not is_last:
            self.say(notices.stopped_early(self.steps, self.has_reached_target()))
        save_interval = self._setup.arguments.get("save_interval")
        if save_interval and self._ranks.is_root and (self.update == 1 or self.update % save_interval == 0):
            MODEL_FORMAT.write(self._files.folder / CHECKPOINTS / f"{self.update:05d}", self.sound_model_state())
        if dues[0] and not (is_last or self.is_stopped):
            self._try_checkpoint()
        self._show_progress(self.steps, self._state.episodes.mean_return)

    def finish(self, after_last: Callable[[], Any] | None) -> None:
        """Write the last checkpoint, and then the model, which `after_last` may change."""
        saver, newest = self._saver, self._saver.checkpoints.newest
        keeps_checkpoints = self._files.is_chosen and self._options.checkpoint_interval != 0
        if (newest is None or newest.steps < self.steps) and (keeps_checkpoints or self._signal is not None):
            self._try_checkpoint()
        is_early = self.steps < self.total_steps
        is_interrupted = is_early and self._signal is not None
        saver.may_checkpoint = False  # the model may now become another than that of the last update
        if after_last is not None and not is_interrupted:
            self.sound_model_state()
            after_last()
        ended = INTERRUPTED if is_interrupted else STOPPED_EARLY if is_early else COMPLETED
        saver.write_final_model(None if self._keeps_record else ended)
        self._ended = ended
        self._tell_callbacks("on_end")
        if is_interrupted:
            self.say(saver.whereabouts([saver.model_file]))
        else:  # a command only has its results left to save, but a script may have more runs to do
            self._signal = None if self._command else self._signal or self._stop_requests.received
        self._ranks.barrier()  # a rank that ends now must not take the others with it in mid-write

    def close(self, error: BaseException | None) -> None:
        """Rescue what a failure leaves, let go of all that the run holds, and pass on a signal that stopped it."""
        with self._cleanup:
            if error is not None and self.is_training:
                self._saver.rescue(error, is_mid_update=self._saver.position.update < self.update)
            self._files.end_run(self._ended, is_urgent=isinstance(error, KeyboardInterrupt | signals.Terminated))
        if isinstance(error, NonFiniteError) and self.is_training:
            error.args = (f"{error} {notices.last_good_checkpoint(self._saver.checkpoints.newest)}",)
        is_refusal = isinstance(error, UsageError) and not self.is_training
        is_on_all_ranks = is_refusal or isinstance(error, NonFiniteUpdateError | RanksDivergedError)
        if error is not None and self._ranks.size > 1 and not is_on_all_ranks:
            abort_at_exit()  # even if the caller catches it, the other ranks would wait for ever
        if error is None and self._signal is not None:
            signals.pass_on(self._signal)

    def sound_model_state(self) -> State:
        return self._saver.sound_model_state(self.update, self.steps)

    def has_reached_target(self) -> bool:
        return any(target(self._status({})) for target in self._targets)

    def say(self, *lines: str) -> None:
        for line in lines if self._ranks.is_root else ():
            logger.log(line, level=logger.WARN if line.startswith("Warning") else logger.INFO)

    def _describe(self) -> dict[str, Any]:
        """What metadata.json says of the run."""
        setup, recipe, env = self._setup, self._model.spec.recipe, self._state.env
        interval, length = (setup.asked.get(f"save_video_{name}") for name in ("interval", "length"))
        checksum = self._files.earlier.get("load_sha256") if setup.restored else None
        arguments = {name: value for name, value in setup.arguments.items() if name not in ("env", "options")}
        if setup.restored:  # its model spells out the defaults too, by which a report would tell it from its seeds
            arguments["network_kwargs"] = self._files.earlier_arguments.get(
                "network_kwargs", arguments["network_kwargs"]
            )
        normalize = env and env.normalizer and settings_in(env.normalizer._get_statistics())
        if setup.algorithm.plays_games and arguments["normalize"]:  # each member has settings of its own
            normalize = {}
        return {
            **setup.algorithm.stored_name,
            "env": recipe and recipe.get_state(),
            "num_envs": setup.num_env,
            "normalize": normalize,
            "ranks": self._ranks.size,
            "seed": setup.seed,
            "command": self._command and self._recorded_flags(),
            "video": {"interval": interval, "length": length or 200} if interval else None,
            "arguments": arguments,
            "network": self._model.description,
            "options": {name: x for name, x in vars(self._options).items() if name not in ("command", "open_envs")},
            "load_sha256": checksum or settings.start_checksum(setup.load_path),
        }

    def _recorded_flags(self) -> list[str]:
        """With the number of envs, which a preset may take from the machine."""
        flags = recorded_flags(self._command.flags) | ({"num_env": count} if (count := self._setup.num_env) else {})
        return [f"--{name}={value}" for name, value in flags.items()]

    def _check_has_episodes(self) -> None:
        for name in () if self._state.steps_env else ("target_return", "info_keywords"):
            is_given = getattr(self._options, name) not in (None, [])
            if is_given and self._ranks.broadcast(self._options.eval_env is None):
                raise UsageError(f"This algorithm plays no episodes, so {name} needs an evaluation. Set eval_env.")

    def _check_ranks_start_alike(self) -> None:
        """What only shows once the env and the model are made: the normaliser, the schedules and the loaded weights."""
        if self._ranks.size > 1:
            agreement.check_same_on_all_ranks(self._ranks, {"info_keywords": self._options.info_keywords})
            functions = [name for name, value in self._setup.arguments.items() if callable(value)]
            agreement.check_same_on_all_ranks(
                self._ranks, {x: self._settings.get(x) for x in ("normalize", *functions)}
            )
            if difference := agreement.differing_weight(self._ranks, self._model.get_state()["weights"]):
                raise UsageError(f"{difference} at the start. Give all ranks the same load_path.")

    def _plan(self, shares: list[int], restored: Restored | None) -> bool:
        """Settle where the run ends, and say so. It gives whether that is unknown."""
        setup, self.steps_per_update = self._setup, sum(shares)
        stated_now = setup.arguments["total_timesteps"]
        asked = self.limits.steps(stated_now, self.steps_per_update)
        self.clock.start(self.steps, restored.run["elapsed"] if restored else 0.0)
        if self._has_reached_limit():
            asked = self.steps
        updates_left = max((asked - self.steps) // self.steps_per_update, 0 if restored else 1)
        self.total_steps = self.steps + updates_left * self.steps_per_update
        self.is_stopped = any(self._ranks.gather(self.has_reached_target()))
        if restored and (self.is_stopped or not updates_left):
            # Neither a command that is submitted again nor an older, shorter one changes what the run was.
            stated = self._files.earlier_arguments.get("total_timesteps")
            goal = stated if isinstance(stated, int) and stated > (stated_now or stated) else self.steps
            if max(asked, self.steps_per_update) < self.steps:
                goal = max(goal, restored.run["total_steps"])
            is_finished = self._files.earlier.get("ended") in FINISHED
            self._keeps_record = is_finished or goal > self.steps
            self.say(notices.nothing_left(self.steps, self.steps if is_finished else goal, self.is_stopped))
        else:
            name, earlier_total = setup.algorithm.name, restored.run["total_steps"] if restored else None
            self.say(*notices.plan(name, setup.seed, asked, self.total_steps, shares, updates_left, earlier_total))
        return asked == OPEN_END

    def _watch(self, is_open_ended: bool) -> None:
        # NumPy's products here are small, and idle BLAS threads spin on the cores that TensorFlow needs.
        self._cleanup.enter_context(threadpoolctl.threadpool_limits(1, user_api="blas"))
        self._cleanup.enter_context(self._stop_requests.listening(self._saver.rescue if self._command else None))
        self._consoles = consoles()
        self._saver.position = Position(self.update, self.steps, self.total_steps)
        self._show_progress: Callable[[int, float], None] = lambda steps, mean_return: None
        if wants_bar(self._options.progress) and self._ranks.is_root:
            bar = progress_bar(self._setup.algorithm.name, self.steps, None if is_open_ended else self.total_steps)
            self._show_progress = self._cleanup.enter_context(bar)
        self.is_training = True

    def _row(self, own_keys: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The algorithm's keys, and those that all have."""
        episodes = self._state.episodes
        row = {"run/steps": self.steps, "run/seconds": self.clock.elapsed, "run/return": episodes.mean_return}
        if (success_rate := episodes.success_rate) is not None:
            row["run/success_rate"] = success_rate
        return own_keys() | row | (self._state.infos.row() if self._state.steps_env else {})

    def _log(self, row: Mapping[str, Any]) -> None:
        logger.logkvs(row)
        logger.dumpkvs()
        self.clock.note_log(self.steps)

    def _try_checkpoint(self) -> None:
        try:
            self._saver.write_checkpoint()
        except OSError as error:
            self.say(notices.checkpoint_failed(error, self._saver.checkpoints.newest))
        self._pass_on_warnings()

    def _pass_on_warnings(self) -> None:
        self.say(*self._state.callbacks.warnings)
        self._state.callbacks.warnings.clear()

    def _tell_callbacks(self, event: str) -> None:
        self.previous_steps, self._state.episodes.latest = self.steps, []  # no update has passed
        for callback in self._options.callbacks:
            if hasattr(callback, event):
                getattr(callback, event)(self._status({}))

    def _status(self, metrics: Mapping[str, Any]) -> RunStatus:
        return RunStatus(
            steps=self.steps,
            total_steps=self.total_steps,
            update=self.update,
            metrics=metrics,
            model=self._model,
            episodes=self._state.episodes.count,
            mean_return=self._state.episodes.mean_return,
            eval_return=self._state.evaluation.latest,
            rank=self._ranks.rank,
            env=self._setup.env,
            new_episodes=self._state.episodes.latest,
            previous_steps=self.previous_steps,
            folder=self._files.folder,
        )

    def _has_lost_its_reader(self) -> bool:
        return any(isinstance(console._fault, BrokenPipeError) for console in self._consoles)

    def _has_reached_limit(self) -> bool:
        episodes, seconds = self.limits.episodes, self.limits.seconds
        return 0 < episodes <= self._state.episodes.count or (
            seconds > 0 and self._ranks.broadcast(self.clock.elapsed >= seconds)
        )

    def _callbacks_stop(self, row: Mapping[str, Any]) -> bool:
        if not self._options.callbacks:
            return False
        status = self._status(row)
        answers = [callback(status) for callback in self._options.callbacks]  # all are called, whatever one says
        return any(answers)
