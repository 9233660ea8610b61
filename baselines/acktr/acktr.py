"""Actor-critic using a Kronecker-factored trust region (Wu et al., 2017, arXiv:1708.05144)."""

from typing import Any

import numpy as np

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Seed, checked
from baselines._training.options import RunOptions
from baselines._training.rollout import RolloutCollector
from baselines._training.run import Run
from baselines.a2c._loss import batch_of
from baselines.a2c._metrics import log_row
from baselines.a2c.utils import _LrSchedule, _schedule_function
from baselines.acktr._model import Model
from baselines.common.policies import _check_policy_options, build_policy

__all__ = ["learn"]


@checked
def learn(
    network: Any,
    env: Any,
    seed: Seed | None = None,
    total_timesteps: Natural = 40_000_000,
    gamma: Fraction = 0.99,
    log_interval: Count = 100,
    nprocs: int | None = 32,
    nsteps: Count = 20,
    ent_coef: float = 0.01,
    vf_coef: NonNegative = 0.5,
    vf_fisher_coef: NonNegative = 1.0,
    lr: NonNegative = 0.25,
    max_grad_norm: Positive | None = 0.5,
    kfac_clip: Positive | None = 0.001,
    save_interval: Natural | None = None,
    lrschedule: _LrSchedule = "linear",
    load_path: PathLike | None = None,
    is_async: bool = True,
    *,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy with ACKTR, and return the model.

    Args:
        network: A registered name such as mlp or cnn, a Keras layer or model, or a function from observations to
            features. It can't be recurrent.
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        total_timesteps: Env steps over all envs and ranks, rounded down to whole updates. 0 only builds
            the model and loads it.
        gamma: Discount.
        log_interval: Updates between log rows.
        nprocs: Has no effect.
        nsteps: Steps of each env between updates.
        ent_coef: Weight of the entropy bonus.
        vf_coef: Weight of the value loss.
        vf_fisher_coef: Weight of the value in the Fisher loss. A larger one makes the value's steps smaller.
        lr: The learning rate.
        max_grad_norm: In the cold start, the gradient is scaled down to this norm. None leaves it as it is.
        kfac_clip: The trust region: a step is scaled down until its squared length in the Fisher metric, which is
            about twice its KL divergence, is at most this. None leaves it as it is.
        save_interval: Updates between model files in checkpoints/.
        lrschedule: What lr is multiplied by: constant, linear, double_linear_con, middle_drop, double_middle_drop,
            or a function of p, which rises from 0 to 1 over the run.
        load_path: A saved model to start from. The first ten updates then only estimate the curvature.
        is_async: Has no effect.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: For build_policy and the network, such as value_network or num_hidden.
    """
    arguments = dict(locals())
    _check_policy_options(learn, network, network_kwargs)

    with Run("acktr", arguments) as run:
        lr_factor = run.progress_schedule("lrschedule", _schedule_function(lrschedule))
        policy = build_policy(run.env, network, **network_kwargs)(run.env.num_envs)
        model = Model(
            policy,
            None,
            ent_coef=ent_coef,
            vf_coef=vf_coef,
            vf_fisher_coef=vf_fisher_coef,
            max_grad_norm=max_grad_norm,
            kfac_clip=kfac_clip,
        )
        collector = RolloutCollector(
            run.env, policy, nsteps, run.rng, run.bootstrap_time_limits, with_likelihoods=False
        )
        batch_size = run.env.num_envs * nsteps

        # Like a replay, the optimiser is large and belongs in checkpoints, but not in model files.
        optimizer = model._optimizer if run.has_steps else None
        for update in run.updates(model, collector, batch_size, replay=optimizer):
            rollout = collector.collect()
            run.record(rollout.episodes)
            batch = batch_of(rollout, gamma)
            losses = model._update(batch, run.rng.standard_normal(batch_size, np.float32), lr * lr_factor())
            policy._observe(batch.inputs, run.communicator)
            metrics = {**log_row(run, batch, losses), "policy_loss": losses.policy_loss}
            run.finish_update(metrics, log=update == 1 or update % log_interval == 0)
    return model
