"""The settings of a run that don't belong to its algorithm."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from baselines._arguments import Count, Natural, PathLike, conform
from baselines._training.callbacks import Callback


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What every `learn()` takes, as keywords or as `options`. Intervals count env steps over all envs and ranks.

    Args:
        log_path: The run's folder, for its logs, models and checkpoints. By default the logger's folder.
        resume: Whether to go on from the newest checkpoint in the run's folder. With none, the run starts afresh.
        checkpoint_interval: Steps between checkpoints. By default there is one every three minutes, or less
            often where writing is slow, and one at the end. With 0, only a signal or a failure causes one.
        keep_checkpoints: How many of the newest checkpoints are kept.
        eval_env: A separate env, or an id, on which the policy is evaluated with frozen statistics. The best
            model is kept as best.safetensors.
        eval_interval: Steps between evaluations. By default there is one at each logged update.
        eval_episodes: Episodes in an evaluation.
        evaluator: Whether the last MPI rank only evaluates, so that training never waits. It gets the snapshots that
            go to snapshots/ in the run's folder at each eval_interval, by default twenty in a run.
        target_return: Stops the run once an evaluation reaches this, or without eval_env, the mean of the last
            100 training episodes (40 in trpo_mpi and gail).
        callbacks: Functions that get a RunStatus after each update, and stop the run by returning True. One with
            get_state and set_state is kept in checkpoints.
        info_keywords: Keys of the env's infos, whose recent means are logged as info/<key>, and those of an
            evaluation as eval_info/<key>.
        log_format: Where the rows go, from stdout, log, csv, json, tensorboard, wandb and mlflow. By default
            OPENAI_LOG_FORMAT, or else stdout, log and csv.
        progress: Whether to show a progress bar instead of tables. By default a terminal or a notebook gets one, but
            not under MPI.
        bootstrap_time_limits: Whether an episode that is cut short still counts the value of its last state.
            By default it does, unless gamma is 1. Set it to false for tasks with a real deadline.
    """

    log_path: PathLike | None = None
    resume: bool = False
    checkpoint_interval: Natural | None = None
    keep_checkpoints: Count = 3
    eval_env: Any = None
    eval_interval: Count | None = None
    eval_episodes: Count = 10
    evaluator: bool = False
    target_return: float | None = None
    callbacks: Sequence[Callback] = ()
    info_keywords: Sequence[str] = ()
    log_format: Sequence[str] | None = None
    progress: bool | None = None
    bootstrap_time_limits: bool | None = None

    def __post_init__(self) -> None:
        if callable(self.callbacks):
            object.__setattr__(self, "callbacks", [self.callbacks])
        for name in ("info_keywords", "log_format"):
            names = getattr(self, name)
            names = names.split(",") if isinstance(names, str) else names
            if isinstance(names, list | tuple) and all(isinstance(each, str) for each in names):
                object.__setattr__(self, name, list(dict.fromkeys(filter(None, map(str.strip, names)))))
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, conform(field.name, getattr(self, field.name), field.type))


@dataclass(frozen=True)
class Command:
    """What a run has to know of the command that started it."""

    flags: list[str]
    """For the record in metadata.json."""
    to_repeat: list[str]
    """The flags that a resume takes only from the user."""
    save_path: str | None
    program: tuple[str, ...] = ("python", "-m", "baselines.run")
    """The words before the flags."""


@dataclass(frozen=True, kw_only=True)
class CommandOptions(RunOptions):
    """Options from the command line."""

    command: Command | None
    open_envs: list[Any] | None = None
    """If there is this list, the env goes into it and stays open."""
