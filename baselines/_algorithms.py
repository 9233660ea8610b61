"""The algorithms that `--alg` and `baselines.load` know.

Each is a package `baselines.<name>` with `<name>.learn`, `<name>.Model` and `defaults`.
"""

import importlib
from types import ModuleType

from baselines._errors import UsageError, suggest

ALGORITHMS = (
    "a2c",
    "acer",
    "acktr",
    "bc",
    "c51",
    "cql",
    "d4pg",
    "ddpg",
    "deepq",
    "gail",
    "her",
    "iqn",
    "mpo",
    "ppo1",
    "ppo2",
    "qrdqn",
    "r2d2",
    "rainbow",
    "rnd",
    "sac",
    "td3",
    "trpo_mpi",
)
OFFLINE = {"bc": "loss", "cql": "mean_q"}
"""Those that never step their env, each with the log key to plot in place of returns."""


def check_algorithm(name: str) -> None:
    if name not in ALGORITHMS:
        raise UsageError(f"There is no algorithm {name!r}. {suggest(name, ALGORITHMS)}")


def algorithm_module(name: str, submodule: str) -> ModuleType:
    check_algorithm(name)
    return importlib.import_module(f"baselines.{name}.{submodule}")
