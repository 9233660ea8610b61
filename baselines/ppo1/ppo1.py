"""Proximal Policy Optimization as its authors first ran it (Schulman et al., 2017, arXiv:1707.06347)."""

from collections.abc import Sequence
from typing import Any, Literal

from baselines import kit

from . import defaults
from .agent import Agent
from .policy import PolicyFunction, policy_from


@kit.algorithm("ppo1", Agent, presets=defaults, budgets=("max_iters", "max_episodes", "max_seconds"))
def learn(
    *,
    env: Any,
    total_timesteps: kit.Natural,
    network: Any = "mlp",
    timesteps_per_actorbatch: kit.Count = 2048,
    clip_param: kit.NonNegative = 0.2,
    entcoeff: float = 0.0,
    optim_epochs: kit.Count = 10,
    optim_stepsize: kit.NonNegative = 3e-4,
    optim_batchsize: kit.Natural | None = 64,
    gamma: kit.Fraction = 0.99,
    lam: kit.Fraction = 0.95,
    max_episodes: kit.Natural = 0,
    max_iters: kit.Natural = 0,
    max_seconds: kit.NonNegative = 0,
    callback: kit.LocalsCallback | None = None,
    adam_epsilon: kit.Positive = 1e-5,
    schedule: Literal["constant", "linear"] = "constant",
    gaussian_fixed_var: bool = True,
    policy_fn: PolicyFunction | None = None,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool | None = None,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with PPO1, and return the model.

    Args:
        timesteps_per_actorbatch: Steps of each rank between updates, shared among its envs and rounded up.
        clip_param: How far the probability ratio may move from 1 and still be rewarded.
        entcoeff: Weight of the entropy bonus.
        optim_epochs: Passes over each batch.
        optim_stepsize: Adam's learning rate.
        optim_batchsize: Steps of each rank in a minibatch. 0 or None takes the whole batch.
        max_episodes: Ends the run after this many episodes of all ranks. The other limits must be 0.
        max_iters: Ends the run after this many updates. The other limits must be 0.
        max_seconds: Ends the run after this much training time. The other limits must be 0.
        callback: Called with (locals, globals) before each update's rollout. The locals are pi, iters_so_far,
            timesteps_so_far, episodes_so_far and rewbuffer.
        schedule: constant, or linear, which takes optim_stepsize and clip_param down to 0 over the run.
        gaussian_fixed_var: Whether the deviations of Box actions are free weights, or else outputs of the network.
        policy_fn: Makes an MlpPolicy or a CnnPolicy from (name, ob_space, ac_space), in place of network.
        value_network: shared, copy, or another network. By default copy, unless the network is for images.
        normalize_observations: Whether the policy standardises its inputs by running statistics, and clips them to 5.
            By default it does, unless the network is for images.
    """
    run = kit.current_run()
    run.limit(max_iters, max_episodes, max_seconds, only_one=True)
    if schedule == "linear" and (max_episodes or max_seconds):
        raise kit.UsageError(
            "A linear schedule needs a known end. Limit the steps or max_iters, or set schedule=constant."
        )
    annealing = run.schedule("schedule", (lambda f: f) if schedule == "linear" else 1.0)
    nsteps = kit.steps_of_each_env(run, timesteps_per_actorbatch)
    batch_size = run.env.num_envs * nsteps
    agent = run.build(
        entcoeff=entcoeff,
        adam_epsilon=adam_epsilon,
        unsaved={"gaussian_fixed_var": gaussian_fixed_var, "policy": policy_from(policy_fn, run)},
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
        minibatches = kit.shuffled_minibatches(run.rng, batch_size, optim_batchsize or batch_size, optim_epochs)
        metrics = update(batch, minibatches, optim_stepsize * annealing(), clip_param * annealing(), float(not rests))
        run.log(metrics | {"ev_tdlam_before": batch.explained_variance()})
    return run.model
