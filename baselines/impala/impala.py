"""The importance-weighted actor-learner architecture (Espeholt et al., 2018, arXiv:1802.01561)."""

from collections.abc import Callable, Sequence
from typing import Any

from baselines import kit

from . import defaults
from .agent import Agent, Unrolls


@kit.algorithm("impala", Agent, presets=defaults, actors="rollouts")
def learn(
    *,
    network: Any = None,
    env: Any,
    total_timesteps: kit.Natural,
    nsteps: kit.Count = 20,
    batch_size: kit.Count = 32,
    lr: kit.Scheduled = 2e-4,
    gamma: kit.Fraction = 0.99,
    lam: kit.Fraction = 1.0,
    vtrace: bool = True,
    rho_max: kit.Positive | None = 1.0,
    ent_coef: float | Callable[[float], float] = 0.01,
    vf_coef: kit.NonNegative = 0.5,
    bound_coef: kit.NonNegative = 0.0,
    max_grad_norm: kit.Positive | None = 40.0,
    adam_beta1: kit.BelowOne = 0.0,
    adam_epsilon: kit.Positive = 1e-8,
    log_interval: kit.Count = 10_000,
    mask_actions: bool = False,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool = False,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with IMPALA, and return the model.

    Args:
        nsteps: Steps of an env in an unroll. An update uses one of each env, once.
        batch_size: Unrolls in a gradient step, on each learner. It rises to the next number that divides that
            learner's envs, and is at most all of them.
        lam: Multiplies V-trace's c. Lower values trade variance for bias.
        vtrace: Whether to correct for the lag. Without, all ratios count as 1.
        rho_max: The bound on the ratio that weights a step's own error. With None, the values are the learner's own.
        ent_coef: Weight of the entropy bonus, or a function of f.
        adam_beta1: Adam's momentum.
    """
    run = kit.current_run()
    if not vtrace:
        run.refuse(["rho_max"], "bounds V-trace's ratios, and vtrace is off. Leave one out.")
    current_lr = run.schedule("lr", lr)
    current_ent_coef = run.schedule("ent_coef", ent_coef) if callable(ent_coef) else lambda: ent_coef
    agent = run.build(
        gamma=gamma,
        lam=lam,
        corrects=vtrace,
        rho_max=rho_max,
        vf_coef=vf_coef,
        max_grad_norm=max_grad_norm,
        adam_beta1=adam_beta1,
        adam_epsilon=adam_epsilon,
        unsaved={"bound_coef": bound_coef},
    )
    collector, update, envs = run.rollouts(nsteps), run.compile_steps(agent.update), run.env.num_envs
    count = max(count for count in range(1, max(envs // batch_size, 1) + 1) if envs % count == 0)
    if len(set(run.communicator.gather(count))) > 1:
        raise kit.UsageError("The ranks would take different numbers of gradient steps. Give all the same num_env.")

    for _ in run.updates(envs * nsteps, log_interval=log_interval):
        rollout = collector.collect()
        run.record()
        batches = Unrolls.of(rollout, agent.final_values(rollout), count)
        run.log(update(batches, lr=current_lr(), ent_coef=current_ent_coef()))
        agent.policy.observe(kit.merge_time_and_env(rollout.obs))
    return run.model
