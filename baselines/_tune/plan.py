"""What the user asked of a study, and the jobs that follow from it."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from baselines._arguments import Count, Seed, conform
from baselines._config import flag_text
from baselines._errors import UsageError
from baselines._flag_values import parse_value
from baselines._limits import JOBS
from baselines._sweep.grid import check_no_refused_flag
from baselines._sweep.jobs import BUDGETS, EVALUATION, Job, settings_in
from baselines._sweep.values import canonical
from baselines._tune.space import Dimension

START = 0
"""The number of the trial that is the starting point."""
_EVALUATIONS = 10
_OF_THE_TASK = {"alg", "env", "env_type", "env_kwargs", "gamestate", "wrappers", "expert_path", "expert_episodes"}
_SEED_GAP = 1_000  # env i of a run has its seed plus i


@dataclass(frozen=True)
class Plan:
    flags: dict[str, str]
    """Those of training that the user has fixed."""
    search: dict[str, Any]
    """The user's changes to the algorithm's space."""
    start: dict[str, str]
    of_file: frozenset[str]
    """The flags that a config chose."""
    defaults: frozenset[str]
    """Those that a recorded run took from its presets. They are only where a search starts."""
    trials: Count = 50
    seed: Seed = 0
    seeds: Count = 5
    finalists: Count = 3
    sampler: Literal["tpe", "random"] = "tpe"
    pruner: Literal["median", "halving", "none"] = "median"

    @property
    def steps(self) -> int:
        return parse_value("--num_timesteps", self.flags["num_timesteps"], Count)

    @property
    def eval_interval(self) -> int:
        text = self.flags.get("eval_interval", str(max(self.steps // _EVALUATIONS, 1)))
        return parse_value("--eval_interval", text, Count)

    @property
    def evaluations(self) -> int:
        return self.steps // self.eval_interval

    @property
    def starts_from_preset(self) -> bool:
        return not self.start and settings_in(self.flags).keys() <= _OF_THE_TASK

    @property
    def fresh_seeds(self) -> list[int]:
        return [(self.seed + _SEED_GAP * turn) % 2**32 for turn in range(1, self.seeds + 1)]

    def trial_job(self, number: int, chosen: Mapping[str, str]) -> Job:
        """All trials have one seed, so that they are scored on the same episodes."""
        return self._job(f"trials/{number:03d}", chosen, self.seed)

    def check_job(self, number: int, chosen: Mapping[str, str], seed: int) -> Job:
        return self._job(f"check/trial{number:03d}-{seed}", chosen, seed)

    def _job(self, name: str, chosen: Mapping[str, str], seed: int) -> Job:
        flags = {**self.flags, **chosen, "seed": str(seed), "eval_interval": str(self.eval_interval)}
        flags.setdefault("keep_checkpoints", "1")
        if formats := flags.get("log_format", os.getenv("OPENAI_LOG_FORMAT")):
            listed = parse_value("--log_format", formats, Sequence[str] | None) or ["stdout"]
            flags["log_format"] = ",".join(dict.fromkeys([*listed, "csv"]))  # the scores are read from it
        return Job(name, flags)

    def description(self, space: Mapping[str, Dimension]) -> dict[str, str]:
        """All that has to stay the same for scores to be comparable, in the words of a refusal."""
        flags = self.trial_job(0, {}).flags
        ends = {name: canonical(text) for name, text in flags.items() if name in (*BUDGETS, *EVALUATION)}
        flags = settings_in(flags) | ends | {"sampler": self.sampler, "pruner": self.pruner}
        return (
            {f"--{name}": text for name, text in flags.items()}
            | {f"the start of {name}": canonical(text) for name, text in self.start.items()}
            | {f"the space of {name}": str(dimension) for name, dimension in space.items()}
        )


OWN_FLAGS = {field.name: field for field in dataclasses.fields(Plan) if field.default is not dataclasses.MISSING}


def _own_value(name: str, text: str) -> Any:
    field = OWN_FLAGS[name]
    if isinstance(field.default, str):  # the word none is a pruner's name
        return conform(f"--{name}", text.lower(), field.type)
    return parse_value(f"--{name}", text, field.type)


def read_plan(
    given: Mapping[str, str],
    of_config: Mapping[str, str],
    defaults: frozenset[str],
    search: dict[str, Any],
    start: dict[str, Any],
) -> Plan:
    """`given` has the flags. A config's value is fixed like them, unless it is under `search` or among `defaults`."""
    search = {name: entry for name, entry in search.items() if name not in given}
    searched = {name: text for name, text in of_config.items() if search.get(name) is not None}
    start = searched | {name: flag_text(value) for name, value in start.items() if name not in given}
    flags = {name: text for name, text in of_config.items() if name not in start} | dict(given)
    own = {name: _own_value(name, flags.pop(name)) for name in OWN_FLAGS.keys() & flags.keys()}
    check_no_refused_flag(flags)
    for name in ("alg", "env", "num_timesteps"):
        if name not in flags:
            raise UsageError(f"A study needs --{name}. Give it as a flag, or in the config.")
    if flags.get("eval_env") == "None":
        raise UsageError("Trials are scored by evaluation. Leave out --eval_env=None.")
    plan = Plan(flags, search, start, frozenset(flags.keys() & of_config.keys() - given.keys()), defaults, **own)
    count = plan.trials + (min(plan.finalists, plan.trials) + 1) * plan.seeds
    JOBS.check(count, f"The study has {count:,} jobs", "Use fewer trials or seeds.")
    plan.trial_job(0, {})  # it parses the steps
    return plan
