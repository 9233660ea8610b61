"""One run of a sweep, and the command that does it."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from baselines._sweep.processes import ONE_THREAD
from baselines._sweep.values import canonical

LIMITS = ("max_iters", "max_episodes", "max_seconds")
"""Each takes the place of num_timesteps."""
BUDGETS = ("num_timesteps", "nb_epochs", *LIMITS)
"""Raising one extends a run."""
EVALUATION = ("eval_env", "eval_interval", "eval_episodes")
BOOKKEEPING = (
    *("checkpoint_interval", "keep_checkpoints", "save_interval", "policy_save_interval"),
    *(*EVALUATION, "nb_eval_steps"),
    *("log_interval", "print_freq", "progress", "save_video_interval", "save_video_length"),
    *("info_keywords", "log_format"),
)
"""These don't change what is learned."""


@dataclass(frozen=True)
class Job:
    name: str
    """Its folder, within the sweep's."""
    flags: dict[str, str]

    @property
    def steps(self) -> int | None:
        return int(budget_in(self.flags).get("num_timesteps", 0)) or None

    def arguments(self, root: Path) -> list[str]:
        return [*as_arguments(self.flags), f"--log_path={root / self.name}", "--resume"]

    def command(self, root: Path) -> str:
        variables = [f"{name}={value}" for name, value in ONE_THREAD.items()]
        return shlex.join(["env", *variables, sys.executable, "-m", "baselines.run", *self.arguments(root)])


def as_arguments(flags: dict[str, str]) -> list[str]:
    return [f"--{name}={text}" for name, text in flags.items()]


def settings_in(flags: dict[str, str]) -> dict[str, str]:
    """The flags that make a run what it is, each in one spelling."""
    return {name: canonical(text) for name, text in flags.items() if name not in (*BUDGETS, *BOOKKEEPING)}


def budget_in(flags: dict[str, str]) -> dict[str, str]:
    """The flags that end a run, each in one spelling."""
    spelled = {name: canonical(flags[name]) for name in BUDGETS if name in flags}
    return {name: text for name, text in spelled.items() if text not in ("0", "none")}
