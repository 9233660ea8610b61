"""Trust Region Policy Optimization (Schulman et al., 2015, arXiv:1502.05477)."""

from collections.abc import Sequence
from typing import Any

from baselines import kit

from . import defaults
from .agent import Agent


@kit.algorithm("trpo_mpi", Agent, presets=defaults, budgets=("max_iters", "max_episodes"), episode_window=40)
def learn(
    *,
    network: Any = None,
    env: Any,
    total_timesteps: kit.Natural,
    timesteps_per_batch: kit.Count = 1024,
    max_kl: kit.Positive = 0.001,
    cg_iters: kit.Count = 10,
    gamma: kit.Fraction = 0.99,
    lam: kit.Fraction = 1.0,
    ent_coef: float = 0.0,
    cg_damping: kit.NonNegative = 0.01,
    vf_stepsize: kit.NonNegative = 3e-4,
    vf_iters: kit.Count = 3,
    max_episodes: kit.Natural = 0,
    max_iters: kit.Natural = 0,
    callback: kit.LocalsCallback | None = None,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool = False,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with TRPO, and return the model.

    Args:
        timesteps_per_batch: Steps of each rank between updates, shared among its envs and rounded up.
        max_kl: The mean KL divergence that a step aims at. No step exceeds 1.5 times this.
        cg_iters: The most iterations of conjugate gradient.
        cg_damping: Added to the diagonal of the Fisher matrix.
        vf_stepsize: Adam's learning rate for the value network.
        vf_iters: The value network's passes over each batch.
        max_episodes: Ends the run after this many episodes of all ranks. The other limits must be 0.
        max_iters: Ends the run after this many updates. The other limits must be 0.
        callback: Called with (locals, globals) before each update's rollout. The locals are pi, iters_so_far,
            timesteps_so_far, episodes_so_far and rewbuffer.
        value_network: copy, which is the default, or another network. It can't be shared.
    """
    run = kit.current_run()
    run.limit(max_iters, max_episodes, only_one=True)
    if value_network == "shared":
        raise kit.UsageError(
            "TRPO fits its values apart from its policy, so value_network can't be shared. Use copy, and no load_path "
            "with a shared one."
        )
    nsteps = kit.steps_of_each_env(run, timesteps_per_batch)
    batch_size = run.env.num_envs * nsteps
    agent = run.build(
        max_kl=max_kl,
        cg_iters=cg_iters,
        cg_damping=cg_damping,
        ent_coef=ent_coef,
        vf_stepsize=vf_stepsize,
        vf_iters=vf_iters,
        vf_batch_size=64,
    )
    collector: kit.RolloutCollector = run.rollouts(nsteps, with_likelihoods=False)
    update = run.compile(agent.update)

    for _ in kit.iterations(run, batch_size, callback, globals()):
        rollout = collector.collect()
        run.record()
        batch = kit.AdvantageBatch.of(rollout, gamma, lam)
        rests = kit.rests(run, rollout, batch.returns)
        if not rests:
            agent.policy.observe(batch.obs)
        metrics = update(batch, kit.shuffled_minibatches(run.rng, batch_size, agent.vf_batch_size, vf_iters), not rests)
        # The line search would reject every step of a ruined run, and so hide it.
        run.check_finite({"The value loss": metrics.pop("vf_loss"), "optimgain": metrics["optimgain"]})
        run.log(metrics | {"ev_tdlam_before": batch.explained_variance()})
    return run.model
