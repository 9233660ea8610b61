"""PPO1 under the signature that takes a function for the policy and returns that policy."""

from typing import Any

from baselines import kit

from . import ppo1
from .policy import PolicyFunction

__all__ = ["learn"]


@kit.checked
def learn(
    env: Any,
    policy_fn: PolicyFunction,
    *,
    timesteps_per_actorbatch: int,
    clip_param: float,
    entcoeff: float,
    optim_epochs: int,
    optim_stepsize: float,
    optim_batchsize: int | None,
    gamma: float,
    lam: float,
    max_timesteps: kit.Natural = 0,
    max_episodes: int = 0,
    max_iters: int = 0,
    max_seconds: float = 0,
    callback: kit.LocalsCallback | None = None,
    adam_epsilon: float = 1e-5,
    schedule: str = "constant",
    seed: int | None = None,
    load_path: kit.PathLike | None = None,
    options: kit.RunOptions | None = None,
) -> Any:
    """Train the policy that `policy_fn(name, ob_space, ac_space)` makes, and return it.

    Exactly one of the four limits must be above 0. `max_timesteps` is the `total_timesteps` of `ppo1.learn`, which
    describes the other arguments.
    """
    arguments = dict(locals())
    if sum(map(bool, (max_timesteps, max_episodes, max_iters, max_seconds))) != 1:
        raise kit.UsageError(
            "A run needs one end. Set exactly one of max_timesteps, max_episodes, max_iters, max_seconds."
        )
    arguments["total_timesteps"] = arguments.pop("max_timesteps")
    return ppo1.learn(**arguments, preset=False).policy
