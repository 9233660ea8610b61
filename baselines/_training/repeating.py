"""A call of `learn` with a config, which for a run that was extended takes several stages."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from baselines import logger
from baselines._algorithms import Algorithm
from baselines._arguments import PathLike, conform
from baselines._mpi.communicator import Communicator
from baselines._storage.checkpoints import checkpoints_in
from baselines._training.configs import Config, load_config
from baselines._training.keywords import RUN_OPTIONS, SHARED_OPTIONS, set_in
from baselines._training.options import RunOptions


@dataclass(frozen=True)
class EndOfStage:
    """The callback that stops a run where the recorded one got another budget."""

    steps: int

    def __call__(self, status: Any) -> bool:
        return bool(status.steps >= self.steps)


def train_with_config(train: Callable[[dict[str, Any]], Any], algorithm: Algorithm, given: dict[str, Any]) -> Any:
    """Schedules follow the budget, so each earlier one is trained with, and then resumed from, as it was before."""
    given = given if isinstance(given["config"], Config) else _with_config(algorithm, given)
    if not given["config"].earlier_budgets:
        return train(given)
    options: Any = conform("options", given.get("options"), RunOptions | None) or RunOptions()
    left = {*algorithm.options, "eval_interval", "eval_episodes"}  # as keywords, these two switch evaluation on
    of_run = {name: given.pop(name) for name in RUN_OPTIONS if name in given and name not in left}
    options = dataclasses.replace(options, **{name: x for name, x in of_run.items() if x is not None})
    ranks = Communicator(given.get("comm"))
    folder: Any = ranks.broadcast(options.log_path or logger.get_dir())
    options = dataclasses.replace(options, log_path=options.log_path or (None if logger._chosen_dir() else folder))
    checkpoints = checkpoints_in(Path(folder).expanduser()) if options.resume else []
    done = ranks.broadcast(max((checkpoint.steps for checkpoint in checkpoints if checkpoint.is_finished), default=0))
    unbudgeted = {name: x for name, x in given.items() if name not in ("total_timesteps", *algorithm.budgets)}
    for stage in (stage for stage in given["config"].earlier_budgets if stage["until"] > done):
        budgets = {name: x for name, x in stage.items() if name != "until"}
        callbacks, interval = [*options.callbacks, EndOfStage(stage["until"])], options.checkpoint_interval or None
        of_stage = dataclasses.replace(options, callbacks=callbacks, checkpoint_interval=interval)
        train(unbudgeted | budgets | {"options": of_stage})
        options = dataclasses.replace(options, resume=True)
    return train(given | {"options": options})


def _with_config(algorithm: Algorithm, given: dict[str, Any]) -> dict[str, Any]:
    given = {name: x for name, x in given.items() if x is not None or name not in SHARED_OPTIONS}
    options = conform("options", given.get("options"), RunOptions | None) or RunOptions()
    named = set_in(options)
    named |= {"num_timesteps" if name == "total_timesteps" else name: x for name, x in given.items()}
    config = load_config(conform("config", named.pop("config"), PathLike), named, algorithm)
    values = {"total_timesteps" if name == "num_timesteps" else name: x for name, x in config.values.items()}
    return given | values | {"config": config}
