"""Trust Region Policy Optimization (Schulman et al., 2015, arXiv:1502.05477)."""

from typing import Any

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Seed, checked
from baselines._errors import UsageError
from baselines._training.finite import check_update
from baselines._training.iterations import LocalsCallback, batch_of, call_back, progress_keys, steps_of_each_env
from baselines._training.limits import Limits
from baselines._training.options import RunOptions
from baselines._training.rollout import RolloutCollector
from baselines._training.run import Run
from baselines._training.solved import is_informative
from baselines.common.policies import _check_policy_options, build_policy
from baselines.trpo_mpi._model import Model

__all__ = ["learn"]

_VALUE_MINIBATCH = 64


@checked
def learn(
    *,
    network: Any,
    env: Any,
    total_timesteps: Natural,
    timesteps_per_batch: Count = 1024,
    max_kl: Positive = 0.001,
    cg_iters: Count = 10,
    gamma: Fraction = 0.99,
    lam: Fraction = 1.0,
    seed: Seed | None = None,
    ent_coef: float = 0.0,
    cg_damping: NonNegative = 0.01,
    vf_stepsize: NonNegative = 3e-4,
    vf_iters: Count = 3,
    max_episodes: Natural = 0,
    max_iters: Natural = 0,
    callback: LocalsCallback | None = None,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy with TRPO, and return the model.

    Args:
        network: A registered name such as mlp or cnn, a Keras layer or model, or a function from observations
            to features. It can't be recurrent.
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        total_timesteps: Env steps over all envs and ranks, rounded down to whole updates. 0, with no other
            limit, only builds the model and loads it.
        timesteps_per_batch: Steps of each rank between updates, shared among its envs and rounded up.
        max_kl: The mean KL divergence that a step aims at. No step exceeds 1.5 times this.
        cg_iters: The most iterations of conjugate gradient.
        gamma: Discount.
        lam: Lambda of the advantage estimate. Lower values trade variance for bias.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        ent_coef: Weight of the entropy bonus.
        cg_damping: Added to the diagonal of the Fisher matrix.
        vf_stepsize: Adam's learning rate for the value network.
        vf_iters: The value network's passes over each batch.
        max_episodes: Ends the run after this many episodes of all ranks. The other limits must be 0.
        max_iters: Ends the run after this many updates. The other limits must be 0.
        callback: Called with (locals, globals) before each update's rollout. The locals are pi, iters_so_far,
            timesteps_so_far, episodes_so_far and rewbuffer.
        load_path: A saved model to start from.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: For build_policy and the network, such as num_hidden. value_network is copy by default,
            and can't be shared.
    """
    arguments = dict(locals())
    _check_policy_options(learn, network, network_kwargs)
    limits = Limits(updates=max_iters, episodes=max_episodes).check(total_timesteps)
    if network_kwargs.get("value_network") == "shared":
        raise UsageError(
            "trpo_mpi fits its values apart from its policy, so value_network can't be shared. Use copy, and "
            "no load_path with a shared one."
        )
    policy_options: dict[str, Any] = {**network_kwargs, "value_network": network_kwargs.get("value_network") or "copy"}

    with Run("trpo_mpi", arguments, episode_window=40, limits=limits) as run:
        nsteps = steps_of_each_env(run, timesteps_per_batch, cg_iters=cg_iters, vf_iters=vf_iters)
        policy = build_policy(run.env, network, **policy_options)()
        model = Model(
            policy,
            None,
            max_kl=max_kl,
            cg_iters=cg_iters,
            cg_damping=cg_damping,
            ent_coef=ent_coef,
            vf_stepsize=vf_stepsize,
            vf_iters=vf_iters,
            vf_batch_size=_VALUE_MINIBATCH,
        )
        collector = RolloutCollector(
            run.env, policy, nsteps, run.rng, run.bootstrap_time_limits, with_likelihoods=False
        )

        for update in run.updates(model, collector, run.env.num_envs * nsteps):
            call_back(callback, run, policy, globals())
            statistics = run.training_env.observation_statistics()
            rollout, episodes_before = collector.collect(), run.episodes.count
            run.record(rollout.episodes)
            batch = batch_of(rollout, gamma, lam)
            if trains_policy := is_informative(rollout, batch.returns, run.communicator):
                policy._observe(batch.inputs, run.communicator)
            else:
                run.training_env.rewind_statistics(statistics)
            gains, value_loss = model._update(batch, run.rng, trains_policy)
            # The line search would reject every step of a ruined run, and so hide it.
            check_update({"The value loss": value_loss, "optimgain": gains.optimgain}, update, run.steps)
            run.finish_update(gains._asdict() | progress_keys(run, batch, episodes_before), log=True)
    return model
