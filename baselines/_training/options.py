"""The settings of a run that don't belong to its algorithm."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from baselines._arguments import Count, PathLike, conform


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What every `learn()` takes as `options`. Intervals count env steps over all envs and ranks.

    Args:
        log_path: The run's folder, for its logs and models. By default the logger's folder.
        eval_env: A separate env, or an id, on which the policy is evaluated with frozen statistics.
        eval_interval: Steps between evaluations. By default there is one at each logged update.
        eval_episodes: Episodes in an evaluation.
        progress: Whether to show a progress bar instead of tables. By default a terminal gets one.
        bootstrap_time_limits: Whether an episode that is cut short still counts the value of its last state.
            By default it does, unless gamma is 1. Set it to false for tasks with a real deadline.
    """

    log_path: PathLike | None = None
    eval_env: Any = None
    eval_interval: Count | None = None
    eval_episodes: Count = 10
    progress: bool | None = None
    bootstrap_time_limits: bool | None = None

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, conform(field.name, getattr(self, field.name), field.type))


@dataclass(frozen=True, kw_only=True)
class CommandOptions(RunOptions):
    """Options from the command line, with the arguments that repeat the run."""

    command: list[str] | None
