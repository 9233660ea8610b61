"""Actor-critic using a Kronecker-factored trust region (Wu et al., 2017, arXiv:1708.05144)."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.a2c.a2c import progress_keys
from baselines.a2c.agent import Batch
from baselines.a2c.utils import LrSchedule, schedule_function
from baselines.common.math_util import explained_variance

from . import defaults
from .agent import Agent


@kit.algorithm("acktr", Agent, presets=defaults)
def learn(
    network: Any = None,
    env: Any = None,
    seed: kit.Seed | None = None,
    total_timesteps: kit.Natural = 40_000_000,
    gamma: kit.Fraction = 0.99,
    log_interval: kit.Count = 100,
    nsteps: kit.Count = 20,
    ent_coef: float = 0.01,
    vf_coef: kit.NonNegative = 0.5,
    vf_fisher_coef: kit.NonNegative = 1.0,
    lr: kit.NonNegative = 0.25,
    max_grad_norm: kit.Positive | None = 0.5,
    kfac_clip: kit.Positive | None = 0.001,
    save_interval: kit.Natural | None = None,
    lrschedule: LrSchedule = "linear",
    load_path: kit.PathLike | None = None,
    *,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool = False,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a feed-forward policy with ACKTR, and return the model.

    Args:
        log_interval: Updates between log rows.
        vf_fisher_coef: Weight of the value in the Fisher loss. A larger one makes the value's steps smaller.
        lr: The learning rate.
        max_grad_norm: In the cold start, the gradient is scaled down to this norm. None leaves it as it is.
        kfac_clip: The trust region: a step is scaled down until its squared length in the Fisher metric, which is
            about twice its KL divergence, is at most this. None leaves it as it is.
        lrschedule: What lr is multiplied by: constant, linear, double_linear_con, middle_drop, double_middle_drop,
            or a function of p, which rises from 0 to 1 over the run.
        load_path: A saved model to start from. The first ten updates then only estimate the curvature.
    """
    run = kit.current_run()
    if run.arguments["optimizer"] is not None:
        raise kit.UsageError("acktr takes its steps with K-FAC. Leave out optimizer, or use a2c.")
    lr_factor = run.schedule("lrschedule", schedule_function(lrschedule), rising=True)
    agent = run.build(
        ent_coef=ent_coef,
        vf_coef=vf_coef,
        vf_fisher_coef=vf_fisher_coef,
        max_grad_norm=max_grad_norm,
        kfac_clip=kfac_clip,
    )
    collector: kit.RolloutCollector = run.rollouts(nsteps, with_likelihoods=False, refreshes=False)
    if run.has_steps:
        # Like a replay, the optimiser is large and belongs in the newest checkpoint, but not in model files.
        kfac = run.track("replay", agent.make_optimizer(starts_cold=run.saved_model is None))
        update = run.compile(functools.partial(agent.update, kfac))

    for number in run.updates(run.env.num_envs * nsteps, progress=progress_keys):
        batch = Batch.of(collector.collect(), gamma)
        run.record()
        value_noise = run.rng.standard_normal(len(batch.obs), np.float32)
        metrics = update(batch, value_noise, lr * lr_factor(), kfac.start_update())
        kfac.finish_update()
        agent.policy.observe(batch.obs)
        metrics["explained_variance"] = explained_variance(batch.old_values, batch.returns)
        run.log(metrics, write=number == 1 or number % log_interval == 0)
    return run.model
