"""Proximal Policy Optimization with a clipped objective (Schulman et al., 2017, arXiv:1707.06347)."""

from collections.abc import Callable
from typing import Any, Literal

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Scheduled, Seed, checked
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._training.options import RunOptions
from baselines._training.rollout import RolloutCollector, estimate_advantages
from baselines._training.run import Run
from baselines._training.solved import is_informative
from baselines.common.math_util import explained_variance
from baselines.common.policies import _check_policy_options, build_policy
from baselines.ppo2._batches import as_batch, check_minibatches, progress_keys, sequence_rows, shuffled
from baselines.ppo2.model import Model

__all__ = ["learn"]


@checked
def learn(
    *,
    network: Any,
    env: Any,
    total_timesteps: Natural,
    eval_env: Any = None,
    seed: Seed | None = None,
    nsteps: Count = 2048,
    ent_coef: float | Callable[[float], float] = 0.0,
    lr: Scheduled = 3e-4,
    vf_coef: NonNegative = 0.5,
    max_grad_norm: Positive | None = 0.5,
    gamma: Fraction = 0.99,
    lam: Fraction = 0.95,
    log_interval: Count = 10,
    nminibatches: Count = 4,
    noptepochs: Count = 4,
    cliprange: Scheduled = 0.2,
    save_interval: Natural = 0,
    load_path: PathLike | None = None,
    model_fn: Callable[..., Model] | None = None,
    update_fn: Callable[[int], Any] | None = None,
    init_fn: Callable[[], Any] | None = None,
    mpi_rank_weight: NonNegative = 1,
    comm: Any = None,
    cliprange_vf: Positive | Callable[[float], float] | Literal[False] | None = None,
    target_kl: Positive | None = None,
    microbatch_size: Count | None = None,
    mask_actions: bool = False,
    noise_hold: Fraction | Callable[[float], float] = 0.0,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy with PPO, and return the model.

    Args:
        network: A registered name such as mlp, cnn or lstm, a Keras layer, model or RNN cell, or a function
            from observations to features.
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        total_timesteps: Env steps over all envs and ranks, rounded down to whole updates. 0 only builds
            the model and loads it.
        eval_env: The same as eval_env in options.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        nsteps: Steps of each env between updates.
        ent_coef: Weight of the entropy bonus, or a function of f.
        lr: Adam's learning rate, or a function of f, which falls from 1 to 0 over the run.
        vf_coef: Weight of the value loss.
        max_grad_norm: The gradient is scaled down to this norm. None leaves it as it is.
        gamma: Discount.
        lam: Lambda of the advantage estimate. Lower values trade variance for bias.
        log_interval: Updates between log rows.
        nminibatches: Minibatches in an epoch. It must divide nsteps times the envs of a rank.
        noptepochs: Passes over each rollout.
        cliprange: How far the probability ratio may move from 1 and still be rewarded, or a function of f.
        save_interval: Updates between the model files in checkpoints/. 0 writes none.
        load_path: A saved model to start from.
        model_fn: Makes the model, from the keywords of Model. It must return a Model.
        update_fn: Called with the update's number after each update.
        init_fn: Called once, before the first rollout.
        mpi_rank_weight: This rank's weight in the mean gradient.
        comm: The MPI communicator whose ranks train together. By default all ranks.
        cliprange_vf: How far a value may move in an update, or a function of f. None uses cliprange, and
            False turns value clipping off.
        target_kl: Ends an update early, at the first minibatch whose approxkl exceeds 1.5 times this.
        microbatch_size: Takes each minibatch's gradient in pieces of this size, which saves memory.
        mask_actions: Whether to choose only among the actions that info["action_mask"] allows.
        noise_hold: The chance that a step samples with the noise of the step before, or a function of f. Held noise
            explores further where the effects of independent actions cancel.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: For build_policy and the network, such as value_network or num_hidden.
    """
    arguments = dict(locals())
    _check_policy_options(learn, network, network_kwargs)

    with Run("ppo2", arguments) as run:
        current_lr, current_cliprange = run.schedule("lr", lr), run.schedule("cliprange", cliprange)
        current_cliprange_vf = run.schedule("cliprange_vf", cliprange_vf or cliprange)
        current_ent_coef = run.schedule("ent_coef", ent_coef) if callable(ent_coef) else None
        current_hold = run.schedule("noise_hold", noise_hold)
        batch_size = run.env.num_envs * nsteps
        check_minibatches(run, nsteps, nminibatches, noptepochs)
        model = (model_fn or Model)(
            policy=build_policy(EnvSpec.of(run.env, mask_actions), network, **network_kwargs),
            ob_space=run.env.observation_space,
            ac_space=run.env.action_space,
            nbatch_act=run.env.num_envs,
            nbatch_train=batch_size // nminibatches,
            nsteps=nsteps,
            ent_coef=float(ent_coef(1.0)) if callable(ent_coef) else ent_coef,
            vf_coef=vf_coef,
            max_grad_norm=max_grad_norm,
            mpi_rank_weight=mpi_rank_weight,
            comm=comm,
            **({"microbatch_size": microbatch_size} if microbatch_size else {}),
        )
        if not isinstance(model, Model):
            raise UsageError(f"model_fn gave a {type(model).__name__}. Derive your class from ppo2.model.Model.")
        collector = RolloutCollector(
            run.env, model.act_model, nsteps, run.rng, run.bootstrap_time_limits, noise_hold=current_hold
        )
        sequences = sequence_rows(nsteps, run.env.num_envs, nminibatches, is_recurrent=model.initial_state is not None)
        model._run_steps.check_microbatches(batch_size // nminibatches, length=sequences.shape[1])

        for update in run.updates(model, collector, batch_size, before_first=init_fn):
            statistics = run.training_env.observation_statistics()
            rollout = collector.collect()
            run.record(rollout.episodes)
            batch = as_batch(rollout, returns=rollout.values + estimate_advantages(rollout, gamma, lam))
            trains_policy = model._run_steps.trains_policy = is_informative(rollout, batch.returns, run.communicator)
            if current_ent_coef is not None:
                model._run_steps.ent_coef = current_ent_coef()
            losses = model._update(
                batch,
                minibatches=shuffled(sequences, run.rng, nminibatches, noptepochs),
                lr=current_lr(),
                cliprange=current_cliprange(),
                cliprange_vf=cliprange_vf and current_cliprange_vf(),
                target_kl=target_kl,
            )
            if trains_policy:
                model.act_model._observe(batch.inputs, run.communicator)
            else:
                run.training_env.rewind_statistics(statistics)
            if update_fn is not None:
                update_fn(update)

            metrics = {
                **progress_keys(run, nsteps),
                "misc/explained_variance": explained_variance(batch.old_values, batch.returns),
                **{f"loss/{name}": loss for name, loss in zip(model.loss_names, losses, strict=True)},
            }
            run.finish_update(metrics, log=update == 1 or update % log_interval == 0)
        model._run_steps.trains_policy = True  # for the caller's own calls of train
    return model
