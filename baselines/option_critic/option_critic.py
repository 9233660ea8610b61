"""The option-critic architecture (Bacon et al., 2017, arXiv:1609.05140), trained by PPO's steps.

The deliberation cost is from Harb et al. (2018), and the interest functions from Khetarpal et al. (2020).
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np

from baselines import kit
from baselines.common.math_util import explained_variance
from baselines.ppo2.agent import Coefficients
from baselines.ppo2.ppo2 import Minibatches, progress_keys

from . import defaults
from .agent import Agent
from .collector import OptionCollector

OptionCount: TypeAlias = Annotated[int, kit.Range("from 2 to 256", lambda x: 2 <= x <= 256)]


@kit.algorithm("option_critic", Agent, presets=defaults)
def learn(
    *,
    network: Any = None,
    env: Any,
    total_timesteps: kit.Natural,
    num_options: OptionCount = 4,
    interest: bool = True,
    deliberation_cost: kit.NonNegative = 0.0,
    option_ent_coef: float = 0.01,
    nsteps: kit.Count = 128,
    nminibatches: kit.Count = 4,
    noptepochs: kit.Count = 4,
    lr: kit.Scheduled = 1e-3,
    gamma: kit.Fraction = 0.99,
    lam: kit.Fraction = 0.95,
    cliprange: kit.Scheduled = 0.2,
    ent_coef: float | Callable[[float], float] = 0.01,
    vf_coef: kit.NonNegative = 0.5,
    max_grad_norm: kit.Positive | None = 0.5,
    target_kl: kit.Positive | None = None,
    mask_actions: bool = False,
    log_interval: kit.Count = 10,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool = False,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Learn options, when each stops and which to start, and return the model.

    Args:
        num_options: How many options there are, each with a policy and a value.
        interest: Whether each option also learns in which states it may start.
        deliberation_cost: What each stop costs, in units of the reward after any normalisation. It lengthens options.
        option_ent_coef: Weight of the entropy bonus for the choice of an option.
        nminibatches: Minibatches in an epoch. It must divide nsteps times the envs of a rank.
        noptepochs: Passes over each rollout.
        cliprange: How far the probability ratio of an action or an option may move from 1 and still be rewarded, or a
            function of f.
        ent_coef: Weight of the entropy bonus for actions, or a function of f.
        target_kl: Ends an update early, at the first minibatch whose approxkl exceeds 1.5 times this.
        log_interval: Updates between log rows.
    """
    run = kit.current_run()
    current_lr, current_clip = run.schedule("lr", lr), run.schedule("cliprange", cliprange)
    current_ent_coef = run.schedule("ent_coef", ent_coef) if callable(ent_coef) else lambda: ent_coef
    agent = run.build(
        num_options=num_options,
        interest=interest,
        deliberation_cost=deliberation_cost,
        option_ent_coef=option_ent_coef,
        vf_coef=vf_coef,
        max_grad_norm=max_grad_norm,
    )
    collector, minibatches = run.actors(OptionCollector), Minibatches(run, nsteps, nminibatches, noptepochs)
    update = run.compile(agent.update)

    for number in run.updates(run.env.num_envs * nsteps, progress=progress_keys):
        steps = collector.collect(nsteps)
        run.record()
        batch = agent.batch_of(steps, gamma, lam)
        now = Coefficients(current_lr(), current_clip(), None, current_ent_coef(), target_kl)
        metrics = update(batch, minibatches.shuffled(run.rng), now)
        agent.policy.observe(batch.steps.obs)
        metrics["misc/explained_variance"] = explained_variance(batch.steps.old_values, batch.steps.returns)
        metrics |= option_metrics(batch.running, batch.is_drawn, run.communicator)
        run.log(metrics, write=number == 1 or number % log_interval == 0)
    return run.model


def option_metrics(running: np.ndarray, is_drawn: np.ndarray, communicator: kit.Communicator) -> dict[str, float]:
    """The steps for each draw, and each option's share of the steps. All ranks call it together."""
    steps, draws = communicator.sum(np.array([running.sum(0), running[is_drawn].sum(0)], float))
    metrics = {"options/length": float(steps.sum() / max(draws.sum(), 1))}
    for option, (share, length) in enumerate(zip(steps / steps.sum(), steps / np.maximum(draws, 1), strict=True)):
        metrics |= {f"options/use_{option}": float(share), f"options/length_{option}": float(length)}
    return metrics
