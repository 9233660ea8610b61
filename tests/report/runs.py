"""Run folders as training writes them, and a report's figures as a table."""

from pathlib import Path

from baselines import logger
from baselines.__main__ import main
from tests.logs.runs import make_run


def trained(name, returns, env="Pole-v1", alg="ppo2", seed=None, flags=(), preset=(), progress=None, **metadata):
    """`returns` is a list, or one return for 100 episodes. With `flags=None`, a script started the run."""
    returns = returns if isinstance(returns, list) else [returns] * 100
    seed = int(name.rpartition("-")[2]) if seed is None else seed
    arguments = {"total_timesteps": 10 * len(returns), "seed": seed, "lr": 0.5, **dict(preset), **dict(flags or ())}
    given = {"alg": alg, "env": env, "seed": seed, **dict(flags or ()), "num_env": metadata.get("num_envs", 1)}
    command = None if flags is None else [f"--{flag}={value}" for flag, value in given.items()]
    described = {"algorithm": alg, "env": {"env_id": env}, "num_envs": 1, "ranks": 1, "seed": seed, "command": command}
    described |= {"arguments": arguments, "versions": {"baselines": "1.0.0"}, "ended": "completed", **metadata}
    return make_run(Path("runs", name), returns, env, described, progress)


def seeds(alg, env, scores):
    for seed, score in enumerate(scores):
        trained(f"{env}/{alg}-{seed}", score, env, alg)


def report(*args):
    """The rows of each of the CSV file's tables."""
    main(["report", *(args if args and not args[0].startswith("-") else ["runs", *args]), "-o", "report.csv"])
    tables = {name: [] for name in ("score", "iqm", "mean", "probability", "scale", "success", "run", "note")}
    for row in logger.read_csv("report.csv").to_dict("records"):
        tables[row["table"]].append({key: value for key, value in row.items() if value == value})
    return tables


def column(rows, key="value", by="method"):
    return {row[by]: row.get(key) for row in rows}


def notes(tables):
    return dict(row["remark"].split(". ", 1) for row in tables["note"])
