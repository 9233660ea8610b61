"""Advantage actor-critic, the synchronous form of A3C (Mnih et al., 2016, arXiv:1602.01783)."""

from collections.abc import Sequence
from typing import Any

from baselines import kit
from baselines.common.math_util import explained_variance

from . import defaults
from .agent import Agent, Batch
from .utils import LrSchedule, schedule_function


@kit.algorithm("a2c", Agent, presets=defaults)
def learn(
    network: Any = None,
    env: Any = None,
    seed: kit.Seed | None = None,
    nsteps: kit.Count = 5,
    total_timesteps: kit.Natural = 80_000_000,
    vf_coef: kit.NonNegative = 0.5,
    ent_coef: float = 0.01,
    max_grad_norm: kit.Positive | None = 0.5,
    lr: kit.NonNegative = 7e-4,
    lrschedule: LrSchedule = "linear",
    epsilon: kit.Positive = 1e-5,
    alpha: kit.Fraction = 0.99,
    gamma: kit.Fraction = 0.99,
    log_interval: kit.Count = 100,
    load_path: kit.PathLike | None = None,
    *,
    bound_coef: kit.NonNegative = 0.0,
    mask_actions: bool = False,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool = False,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with A2C, and return the model.

    Args:
        lr: RMSProp's learning rate.
        lrschedule: What lr is multiplied by: constant, linear, double_linear_con, middle_drop, double_middle_drop,
            or a function of p, which rises from 0 to 1 over the run.
        epsilon: Added to RMSProp's mean square.
        alpha: Decay of that mean square.
        log_interval: Updates between log rows.
    """
    run = kit.current_run()
    lr_factor = run.schedule("lrschedule", schedule_function(lrschedule), rising=True)
    agent = run.build(
        ent_coef=ent_coef,
        vf_coef=vf_coef,
        max_grad_norm=max_grad_norm,
        alpha=alpha,
        epsilon=epsilon,
        unsaved={"bound_coef": bound_coef},
    )
    collector: kit.RolloutCollector = run.rollouts(nsteps, with_likelihoods=False, refreshes=False)
    update = run.compile(agent.update)

    for number in run.updates(run.env.num_envs * nsteps, progress=progress_keys):
        batch = Batch.of(collector.collect(), gamma)
        run.record()
        metrics = update(batch, lr * lr_factor())
        agent.policy.observe(batch.obs)
        del metrics["policy_loss"]  # OpenAI Baselines' log has no such column
        metrics["explained_variance"] = explained_variance(batch.old_values, batch.returns)
        run.log(metrics, write=number == 1 or number % log_interval == 0)
    return run.model


def progress_keys(run: kit.Run) -> dict[str, Any]:
    """Those of OpenAI Baselines."""
    return {
        "nupdates": run.update,
        "total_timesteps": run.steps,
        "fps": run.clock.speed(run.steps),
        "eprewmean": run.episodes.mean_return,
        "eplenmean": run.episodes.mean_length,
    }
