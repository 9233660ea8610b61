"""`baselines.tune`: a study from Python."""

import functools
import pickle
from collections.abc import Mapping
from typing import Any, Literal

import cloudpickle
import gymnasium

from baselines._algorithms import find_algorithm
from baselines._arguments import PathLike
from baselines._cli.tuning import study
from baselines._config import flag_text
from baselines._envs.ids import typed_id
from baselines._errors import UsageError
from baselines._formulas import Formula
from baselines._tune.verdict import Tuning


def tune(
    alg: str | None = None,
    env: str | None = None,
    total_timesteps: int | None = None,
    *,
    log_path: PathLike,
    trials: int | None = None,
    search: Mapping[str, Any] | None = None,
    start: Mapping[str, Any] | None = None,
    finalists: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    sampler: Literal["tpe", "random"] | None = None,
    pruner: Literal["median", "halving", "none"] | None = None,
    jobs: int | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> Tuning:
    """Search for hyperparameters as `baselines tune` does. The same call goes on where it stopped.

    Args:
        alg: The algorithm's name. One of your own has to be in a module that can be imported.
        env: An id, also one that this program has registered.
        total_timesteps: The steps of each trial.
        log_path: The study's folder.
        trials: Runs in the search, of which the first is the starting point. By default 50.
        search: Changes the algorithm's space. An option gets a list of choices, a dict with low, high and log, or None.
        start: Values of searched options for the starting point. By default the preset's.
        finalists: How many of the best trials are checked. By default 3.
        seeds: Fresh seeds for each finalist and for the starting point. By default 5.
        seed: Seeds the search and its trials. By default 0.
        sampler: By default tpe.
        pruner: Ends poor trials early. By default median.
        jobs: Trials at a time. By default one for each core, or for each rank.
        config: A YAML file of settings, which the keywords override.
        options: Keywords of the algorithm's `learn`, which are then fixed.
    """
    own: dict[str, Any] = {
        "alg": alg,
        "env": typed_id(env) if isinstance(env, str) else env,
        "num_timesteps": total_timesteps,
        "log_path": log_path,
    }
    own |= {"trials": trials, "search": search, "start": start, "finalists": finalists, "seeds": seeds, "seed": seed}
    own |= {"sampler": sampler, "pruner": pruner, "jobs": jobs, "config": config}
    values = {name: value for name, value in own.items() if value is not None} | options
    given = {name: flag_text(_plain(name, value)) for name, value in values.items()}
    if alg is not None and ":" not in given["alg"] and not (algorithm := find_algorithm(alg)).is_ours:
        if algorithm.module == "__main__":
            raise UsageError(f"Trials are processes of their own, which can't import {alg}. Move it into a module.")
        given["alg"] = f"{algorithm.module}:{alg}"
    ids = [given[name] for name in ("env", "eval_env") if given.get(name) in gymnasium.registry]
    specs = cloudpickle.dumps({env_id: gymnasium.registry[env_id] for env_id in ids})
    return study(given, functools.partial(_register, specs))


def _register(specs: bytes) -> None:
    gymnasium.registry.update(pickle.loads(specs))  # noqa: S301


def _plain(name: str, value: Any) -> Any:
    """Trials get their settings as text, and so does best.yaml."""
    if isinstance(value, Mapping):
        return {key: _plain(name, item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return (tuple if isinstance(value, tuple) else list)(_plain(name, item) for item in value)
    if isinstance(value, Formula) or hasattr(value, "__fspath__"):
        return str(value)
    if name == "wrappers" and getattr(value, "__qualname__", "").isidentifier() and value.__module__ != "__main__":
        return f"{value.__module__}:{value.__qualname__}"
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or isinstance(value, str | int | float | list):
        return value
    advice = {
        "env": 'Register it, as in gymnasium.register("Mine-v0", make_env), and give that id.',
        "wrappers": 'Move it into a module, and give "module:Name".',
    }.get(name, 'Give a plain value, a registered name, or a schedule as text, such as "lambda f: 3e-4 * f".')
    raise UsageError(f"A study's settings have to fit in a config, and {name} has {value!r}. {advice}")
