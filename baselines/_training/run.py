"""The chores of a run, so that a `learn()` holds only its algorithm."""

import contextlib
import dataclasses
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import threadpoolctl

from baselines import logger
from baselines._envs.entrance import as_vec_env
from baselines._envs.interface import find_normalizer
from baselines._envs.normalizer import settings_in
from baselines._errors import UsageError
from baselines._mpi.launcher import launcher_rank
from baselines._mpi.team import Team
from baselines._storage.atomic import check_writable_folder
from baselines._storage.model_file import read_model
from baselines._storage.run_folder import CHECKPOINTS, MODEL_FILE, set_aside_earlier_run
from baselines._training.episodes import Episode, EpisodeStatistics
from baselines._training.evaluation import MAX_EPISODE_STEPS, evaluation_env, play_episodes
from baselines._training.metadata import write_metadata
from baselines._training.options import RunOptions
from baselines._training.progress import progress_bar
from baselines.common.cmd_util import _SEEDS_PER_RANK
from baselines.common.misc_util import set_global_seeds
from baselines.common.vec_env import VecEnv, VecNormalize
from baselines.common.vec_env.vec_env import _reset

_EVALUATION_SEED_OFFSET = 5_000


class Run:
    """Seeds, the env, the run's folder, logs, progress and evaluation, on every rank.

        with Run("name", arguments) as run:
            model, collector = ...                  # from run.env and run.rng
            for update in run.updates(model, collector, steps_per_update):
                ...
                run.record(episodes)
                run.finish_update(metrics, log=True)

    `arguments` are all those of `learn()`. No file is touched until `updates` has checked everything.
    """

    def __init__(self, algorithm: str, arguments: Mapping[str, Any]) -> None:
        self._algorithm = algorithm
        self._arguments = dict(arguments)
        self.options: RunOptions = arguments["options"] or RunOptions()
        if arguments.get("eval_env") is not None:
            if self.options.eval_env is not None:
                raise UsageError("eval_env is given both as an argument and in options. Leave one out.")
            self.options = dataclasses.replace(self.options, eval_env=arguments["eval_env"])
        if self.options.log_path is not None:
            check_writable_folder(self.options.log_path, "log_path")
        bootstrap = self.options.bootstrap_time_limits
        self.bootstrap_time_limits = arguments["gamma"] < 1 if bootstrap is None else bootstrap
        self.team = Team(arguments.get("comm"))
        self._saved_model = None if arguments["load_path"] is None else read_model(arguments["load_path"])

        drawn = int(np.random.randint(2**31)) if arguments["seed"] is None else None
        self.seed: int = arguments["seed"] if drawn is None else self.team.broadcast(drawn)
        set_global_seeds(self.seed)
        self.rng = np.random.default_rng([self.seed, launcher_rank()])

        self.episodes = EpisodeStatistics(self.team)
        self.update = self.total_updates = self.steps = 0
        self._show_progress: Callable[[int, float], None] = lambda steps, mean_return: None
        self._shared_statistics: dict[str, Any] = {}
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        given = self._arguments["env"]
        self.env: VecEnv = as_vec_env(given)
        if isinstance(given, str):
            self._cleanup.callback(self.env.close)
        saved_statistics = self._saved_model and self._saved_model["env"]["normalizer"]
        if saved_statistics and find_normalizer(self.env) is None:
            self.env = VecNormalize(self.env, **settings_in(saved_statistics))
        self._normalizer = find_normalizer(self.env)
        return self

    def __exit__(self, *exception: Any) -> None:
        self._cleanup.__exit__(*exception)

    @property
    def remaining(self) -> float:
        """What schedules are given: 1 at the first update, falling towards 0."""
        return 1 - (self.update - 1) / self.total_updates

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start_time

    @property
    def steps_per_second(self) -> int:
        """Over all ranks, since the last logged update."""
        return int((self.steps - self._logged_steps) / max(self.elapsed - self._logged_time, 1e-9))

    def updates(self, model: Any, collector: Any, steps_on_this_rank: int) -> Iterator[int]:
        """Start the run, count its updates from 1, and save the model at the end."""
        self._model = model
        self._cleanup.callback(model._interface.freeze)
        if self._saved_model is not None:
            model._set_state(self._saved_model)
        if self._arguments["total_timesteps"] == 0:
            return
        shares = self.team.gather(steps_on_this_rank)
        self.total_updates = max(1, self._arguments["total_timesteps"] // sum(shares))
        self._open_evaluation()
        self._open_folder()
        self._announce(shares)
        self._start(collector, self.total_updates * sum(shares))
        while self.update < self.total_updates:
            self.update += 1
            self.steps += sum(shares)
            yield self.update
        if self.team.is_root:
            model.save(self.folder / MODEL_FILE)

    def record(self, episodes: list[Episode]) -> None:
        """Share what this rank has seen with the others: its episodes and its normaliser's statistics."""
        self.episodes.add(episodes)
        if self._normalizer is not None and self.team.size > 1:
            self._normalizer._merge_ranks(self.team, self._shared_statistics)
            self._shared_statistics = self._normalizer._get_statistics()

    def finish_update(self, metrics: Mapping[str, Any], *, log: bool) -> None:
        """Do what is due after an update. The last update is always logged."""
        log = log or self.update == self.total_updates
        scores = self._evaluate_if_due(log)
        if log or scores:
            logger.logkvs({**metrics, **scores})
            logger.dumpkvs()
            self._logged_steps, self._logged_time = self.steps, self.elapsed
        save_interval = self._arguments.get("save_interval")
        if save_interval and self.team.is_root and (self.update == 1 or self.update % save_interval == 0):
            self._model.save(self.folder / CHECKPOINTS / f"{self.update:05d}")
        self._show_progress(self.steps, self.episodes.mean_return)

    def _open_folder(self) -> None:
        path, current = self.options.log_path, logger.Logger.CURRENT
        if path is not None and not (current and current.dir and _is_same_folder(current.dir, path)):
            formats: list[str] | None = None if self.team.is_root else []
            self._cleanup.enter_context(logger._using(logger._open_logger(path, formats, None, "", rank=0)))
        folder = logger.get_dir()
        if folder is None:
            raise UsageError("The logger has no folder for this run's files. Set log_path in RunOptions.")
        self.folder = Path(self.team.broadcast(folder)).absolute()
        self.team.barrier()  # every rank has read load_path, and has opened its own files
        if self.team.is_root:
            shelf = set_aside_earlier_run(self.folder)
            if shelf is not None:
                logger.info(f"The earlier run in this folder is now in {shelf}")
            write_metadata(self.folder, self._metadata())
        self.team.barrier()
        self.episodes.ensure_monitor_file(self.env, self.folder)
        self._cleanup.callback(self.episodes.close)

    def _metadata(self) -> dict[str, Any]:
        recipe = self._model._interface.recipe
        options = {field.name: getattr(self.options, field.name) for field in dataclasses.fields(self.options)}
        return {
            "algorithm": self._algorithm,
            "env": recipe and recipe.get_state(),
            "num_envs": self.env.num_envs,
            "normalize": self._normalizer and settings_in(self._normalizer._get_statistics()),
            "ranks": self.team.size,
            "seed": self.seed,
            "command": options.pop("command", None),
            "arguments": {key: value for key, value in self._arguments.items() if key not in ("env", "options")},
            "network": self._model._network_description,
            "options": options | {"bootstrap_time_limits": self.bootstrap_time_limits},
        }

    def _announce(self, shares: list[int]) -> None:
        if not self.team.is_root:
            return
        asked, batch = self._arguments["total_timesteps"], sum(shares)
        if asked < batch:
            logger.warn(f"Warning: {asked:,} steps are less than one update, so this run takes {batch:,}.")
        updates = f"{self.total_updates:,} update{'s' * (self.total_updates > 1)} of {batch:,}"
        logger.info(f"{self._algorithm}, seed {self.seed}: {self.total_updates * batch:,} steps in {updates}.")
        if len(shares) > 1:
            each = " or ".join(f"{share * self.total_updates:,}" for share in sorted(set(shares)))
            logger.info(f"Each of the {len(shares)} ranks takes {each} of those steps.")

    def _start(self, collector: Any, total_steps: int) -> None:
        if self._normalizer is not None and self.team.size > 1:
            self._shared_statistics = self.team.broadcast(self._normalizer._get_statistics())
            self._normalizer._set_statistics(self._shared_statistics)
        # An env object keeps the seed that its owner gave it, unless `learn` was given one.
        seeds_env = self._arguments["seed"] is not None or isinstance(self._arguments["env"], str)
        collector.begin(_reset(self.env, self.seed + _SEEDS_PER_RANK * launcher_rank() if seeds_env else None))
        # NumPy's products here are small, and idle BLAS threads spin on the cores that TensorFlow needs.
        self._cleanup.enter_context(threadpoolctl.threadpool_limits(1, user_api="blas"))
        wants_bar = sys.stdout.isatty() if self.options.progress is None else self.options.progress
        if wants_bar and self.team.is_root:
            self._show_progress = self._cleanup.enter_context(progress_bar(self._algorithm, self.steps, total_steps))
        self._start_time, self._logged_time, self._logged_steps = time.perf_counter(), 0.0, self.steps
        self._evaluated_steps = self.steps

    def _open_evaluation(self) -> None:
        if self.options.eval_env is None:
            if self.options.eval_interval is not None:
                raise UsageError("eval_interval needs an env to evaluate on. Set eval_env.")
            return
        self._eval_env = self._cleanup.enter_context(evaluation_env(self._model._interface, self.options.eval_env))
        is_same_object = self.options.eval_env is self._arguments["env"] and not isinstance(self._arguments["env"], str)
        if is_same_object or self._eval_env.unwrapped is self.env.unwrapped:
            raise UsageError("eval_env is the training env, whose episodes it would break. Make a second env.")

    def _evaluate_if_due(self, is_logged: bool) -> dict[str, float]:
        interval = self.options.eval_interval
        is_due = is_logged if interval is None else self.steps // interval > self._evaluated_steps // interval
        if self.options.eval_env is None or not is_due or not self.team.is_root:
            return {}
        self._evaluated_steps = self.steps
        seed = self.seed + _EVALUATION_SEED_OFFSET
        act = self._model._actor(None)
        result = play_episodes(act, self._eval_env, self.options.eval_episodes, seed, MAX_EPISODE_STEPS)
        return {"eval_eprewmean": float(result.returns.mean()), "eval_eplenmean": float(result.lengths.mean())}


def _is_same_folder(first: Any, second: Any) -> bool:
    return Path(first).expanduser().resolve() == Path(second).expanduser().resolve()
