"""Advantage actor-critic, the synchronous form of A3C (Mnih et al., 2016, arXiv:1602.01783)."""

from typing import Any

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Seed, checked
from baselines._envs.spec import EnvSpec
from baselines._training.options import RunOptions
from baselines._training.rollout import RolloutCollector
from baselines._training.run import Run
from baselines.a2c._loss import batch_of
from baselines.a2c._metrics import log_row
from baselines.a2c._model import Model
from baselines.a2c.utils import _LrSchedule, _schedule_function
from baselines.common.policies import _check_policy_options, build_policy

__all__ = ["learn"]


@checked
def learn(
    network: Any,
    env: Any,
    seed: Seed | None = None,
    nsteps: Count = 5,
    total_timesteps: Natural = 80_000_000,
    vf_coef: NonNegative = 0.5,
    ent_coef: float = 0.01,
    max_grad_norm: Positive | None = 0.5,
    lr: NonNegative = 7e-4,
    lrschedule: _LrSchedule = "linear",
    epsilon: Positive = 1e-5,
    alpha: Fraction = 0.99,
    gamma: Fraction = 0.99,
    log_interval: Count = 100,
    load_path: PathLike | None = None,
    *,
    mask_actions: bool = False,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy with A2C, and return the model.

    Args:
        network: A registered name such as mlp, cnn or lstm, a Keras layer, model or RNN cell, or a function
            from observations to features.
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        nsteps: Steps of each env between updates.
        total_timesteps: Env steps over all envs and ranks, rounded down to whole updates. 0 only builds
            the model and loads it.
        vf_coef: Weight of the value loss.
        ent_coef: Weight of the entropy bonus.
        max_grad_norm: The gradient is scaled down to this norm. None leaves it as it is.
        lr: RMSProp's learning rate.
        lrschedule: What lr is multiplied by: constant, linear, double_linear_con, middle_drop, double_middle_drop,
            or a function of p, which rises from 0 to 1 over the run.
        epsilon: Added to RMSProp's mean square.
        alpha: Decay of that mean square.
        gamma: Discount.
        log_interval: Updates between log rows.
        load_path: A saved model to start from.
        mask_actions: Whether to choose only among the actions that info["action_mask"] allows.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: For build_policy and the network, such as value_network or num_hidden.
    """
    arguments = dict(locals())
    _check_policy_options(learn, network, network_kwargs)

    with Run("a2c", arguments) as run:
        lr_factor = run.progress_schedule("lrschedule", _schedule_function(lrschedule))
        policy = build_policy(EnvSpec.of(run.env, mask_actions), network, **network_kwargs)(run.env.num_envs)
        model = Model(
            policy, None, ent_coef=ent_coef, vf_coef=vf_coef, max_grad_norm=max_grad_norm, alpha=alpha, epsilon=epsilon
        )
        collector = RolloutCollector(
            run.env, policy, nsteps, run.rng, run.bootstrap_time_limits, with_likelihoods=False
        )

        for update in run.updates(model, collector, run.env.num_envs * nsteps):
            rollout = collector.collect()
            run.record(rollout.episodes)
            batch = batch_of(rollout, gamma)
            losses = model._update(batch, lr * lr_factor())
            policy._observe(batch.inputs, run.communicator)
            run.finish_update(log_row(run, batch, losses), log=update == 1 or update % log_interval == 0)
    return model
