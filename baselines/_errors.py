"""The errors that users may want to catch, and the wording that their messages share."""

import difflib
import errno
import importlib
import itertools
import sys
import traceback
import warnings
from collections.abc import Iterable
from types import ModuleType

OTHER_NAMES = {
    **{"n_timesteps": "num_timesteps", "learning_rate": "lr", "n_envs": "num_env", "env_wrapper": "wrappers"},
    **{"algo": "alg", "algorithm": "alg", "env_id": "env", "policy": "network", "n_steps": "nsteps"},
    **{"n_epochs": "noptepochs", "gae_lambda": "lam", "clip_range": "cliprange", "eval_freq": "eval_interval"},
    **{"policy_kwargs": "num_hidden", "net_arch": "num_hidden", "batch_size": "nminibatches"},
    **{"dqn": "deepq", "ppo": "ppo2", "log_interval": "print_freq"},
}
"""From words of Stable-Baselines3, the RL Zoo or another algorithm to those that are meant."""


class UsageError(ValueError):
    """Input that can't be used. The message names the cause and the fix."""


class NonFiniteError(FloatingPointError):
    """An observation, a reward, a loss or a weight was NaN or infinite. The message says which, and where."""


class RanksDivergedError(RuntimeError):
    """The ranks of a run no longer have the same weights."""


class ActorError(RuntimeError):
    """An actor or the evaluator has raised. The message names it, and has its traceback."""


def warn_caller(message: str) -> None:
    """A warning that points to the nearest line outside this package, such as the call of `learn`."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = itertools.takewhile(lambda module: module.startswith("baselines."), modules)
    warnings.warn(message, stacklevel=len(list(ours)) + 1)


def is_disk_full(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def suggest(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    """A sentence that offers the choice closest to `word`, or else lists them all."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    bare = word.lower().lstrip("-")
    meant = word.lower().removesuffix(bare) + OTHER_NAMES.get(bare, "")
    closest = [meant] if meant in by_lower_case else difflib.get_close_matches(word.lower(), by_lower_case, 1, 0.7)
    if closest:
        return f"Did you mean {by_lower_case[closest[0]]}?"
    return otherwise or f"Choose from: {', '.join(sorted(by_lower_case.values()))}."


def install_hint(extra: str) -> str:
    # The package named `baselines` on PyPI is another one, so the command has to use a path.
    return f'Run pip install ".[{extra}]" in your clone of baselines.'


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{purpose} needs {module}, which could not be imported ({error}). {install_hint(extra)}"
        ) from error


def env_kwargs_error(env_id: str, env_kwargs: object, error: Exception) -> UsageError:
    """For an env whose constructor raised `error` on these keywords."""
    if "unexpected keyword argument 'render_mode'" in str(error):
        return UsageError(f"{env_id} gives no picture: it takes no render_mode. Add that to the env.")
    cause = str(error).partition(" was raised from the environment creator")[0]
    return UsageError(
        f"{env_id} can't be made with env_kwargs {env_kwargs}: {cause}. Check them against the env's own options."
    )
