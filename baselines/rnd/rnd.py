"""Exploration by random network distillation (Burda et al., 2018, arXiv:1810.12894)."""

import math
import warnings
from typing import Annotated, Any, TypeAlias

from baselines._arguments import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    PathLike,
    Positive,
    Range,
    Scheduled,
    Seed,
    checked,
)
from baselines._envs.spec import EnvSpec
from baselines._tensor.minibatches import shuffled_minibatches
from baselines._training.options import RunOptions
from baselines._training.rollout import merge_time_and_env
from baselines._training.run import Run
from baselines.common.math_util import explained_variance
from baselines.common.policies import _check_policy_options, build_policy
from baselines.ppo2._batches import as_batch, check_minibatches, progress_keys, sequence_rows, shuffled
from baselines.ppo2._loss import LossTerms
from baselines.rnd._collector import Collector, estimate_returns
from baselines.rnd._model import Model
from baselines.rnd._policy import EXTRINSIC, INTRINSIC

__all__ = ["learn"]

_EndlessDiscount: TypeAlias = Annotated[float, Range("of at least 0 and below 1", lambda x: 0 <= x < 1)]
_Share: TypeAlias = Annotated[float, Range("above 0 and at most 1", lambda x: 0 < x <= 1)]


@checked
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: Natural,
    seed: Seed | None = None,
    ext_coef: NonNegative = 2.0,
    int_coef: NonNegative = 1.0,
    gamma: Fraction = 0.999,
    int_gamma: _EndlessDiscount = 0.99,
    init_rollouts: Natural = 50,
    predictor_hidden: Count = 256,
    predictor_fraction: _Share = 0.25,
    predictor_lr: Scheduled | None = None,
    nsteps: Count = 128,
    nminibatches: Count = 4,
    noptepochs: Count = 4,
    lr: Scheduled = 1e-4,
    lam: Fraction = 0.95,
    cliprange: Scheduled = 0.1,
    ent_coef: float = 0.001,
    vf_coef: NonNegative = 0.5,
    max_grad_norm: Positive | None = 0.5,
    target_kl: Positive | None = None,
    mask_actions: bool = False,
    log_interval: Count = 10,
    load_path: PathLike | None = None,
    comm: Any = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy with PPO and a bonus for unfamiliar observations, and return the model.

    Args:
        network: The policy's: a registered name such as mlp, cnn or lstm, a Keras layer, model or RNN cell, or a
            function from observations to features.
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        total_timesteps: Env steps over all envs and ranks, those of init_rollouts included, rounded down to whole
            rollouts. 0 only builds the model and loads it.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        ext_coef: Weight of the advantage from the env's rewards. 0 explores and does nothing else.
        int_coef: Weight of the advantage from the bonus.
        gamma: Discount of the env's rewards.
        int_gamma: Discount of the bonus, whose return doesn't stop at an episode's end.
        init_rollouts: Rollouts that only gather statistics of the observations. A loaded model's own count.
        predictor_hidden: Units in each dense layer of the predictor and of the random network.
        predictor_fraction: The share of each minibatch that the predictor trains on. With less, the bonus lasts longer.
        predictor_lr: The predictor's learning rate, or a function of f. None uses lr.
        nsteps: Steps of each env in a rollout.
        nminibatches: Minibatches in an epoch. It must divide nsteps times the envs of a rank.
        noptepochs: Passes over each rollout.
        lr: Adam's learning rate, or a function of f, which falls from 1 to 0 over the run.
        lam: Lambda of both advantage estimates.
        cliprange: How far the probability ratio may move from 1 and still be rewarded, or a function of f.
        ent_coef: Weight of the policy's entropy.
        vf_coef: Weight of each of the two value losses.
        max_grad_norm: The policy's gradient is scaled down to this norm. None leaves it as it is.
        target_kl: Ends the policy's update at the first minibatch whose approxkl exceeds 1.5 times this.
        mask_actions: Whether to choose only among the actions that info["action_mask"] allows.
        log_interval: Rollouts between log rows.
        load_path: A saved model to start from. Of another algorithm's, such as ppo2's, the policy is taken.
        comm: The MPI communicator whose ranks train together. By default all ranks.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: For build_policy and the network, such as value_network or num_hidden.
    """
    arguments = dict(locals())
    _check_policy_options(learn, network, network_kwargs)

    with Run("rnd", arguments) as run:
        current_lr, current_cliprange = run.schedule("lr", lr), run.schedule("cliprange", cliprange)
        current_predictor_lr = current_lr if predictor_lr is None else run.schedule("predictor_lr", predictor_lr)
        check_minibatches(run, nsteps, nminibatches, noptepochs)
        model = Model(
            build_policy(EnvSpec.of(run.env, mask_actions), network, **network_kwargs),
            comm,
            run.env.num_envs,
            ext_coef=ext_coef,
            int_coef=int_coef,
            predictor_hidden=predictor_hidden,
            ent_coef=ent_coef,
            vf_coef=vf_coef,
            max_grad_norm=max_grad_norm,
        )
        novelty, collector = model._novelty, Collector(run, model._policy, nsteps)
        sequences = sequence_rows(nsteps, run.env.num_envs, nminibatches, is_recurrent=model.initial_state is not None)
        batch_size = run.env.num_envs * nsteps
        predictor_rows = math.ceil(predictor_fraction * batch_size / nminibatches)

        def check_budget() -> None:
            _warn_if_too_short(run, init_rollouts - novelty.rollouts_seen, batch_size)

        for update in run.updates(model, collector, batch_size, before_first=check_budget):
            rollout = collector.collect()
            run.record(rollout.episodes)
            novelty.observe(collector.reached)
            figures: dict[str, float] = {}
            if novelty.rollouts_seen > init_rollouts:
                errors = novelty.errors(collector.reached).reshape(rollout.rewards.shape)
                bonus = novelty.scaled(errors, collector.discounted_sums(errors, int_gamma))
                batch = as_batch(rollout, estimate_returns(rollout, bonus, gamma, int_gamma, lam))

                minibatches = shuffled(sequences, run.rng, nminibatches, noptepochs)
                losses = model._update(batch, minibatches, current_lr(), current_cliprange(), False, target_kl)
                rows = shuffled_minibatches(run.rng, batch_size, batch_size // nminibatches, noptepochs)
                predictor_loss = novelty.train(collector.reached, rows[:, :predictor_rows], current_predictor_lr())

                explained = list(map(explained_variance, batch.old_values.T, batch.returns.T))
                figures = {
                    "bonus_mean": sum(run.communicator.gather(float(bonus.mean()))) / run.communicator.size,
                    "misc/explained_variance": explained[EXTRINSIC],
                    "misc/int_explained_variance": explained[INTRINSIC],
                    "loss/predictor_loss": predictor_loss,
                    **{f"loss/{name}": loss for name, loss in LossTerms(*losses)._asdict().items()},
                }
            model._policy._observe(merge_time_and_env(rollout.inputs), run.communicator)
            run.finish_update(progress_keys(run, nsteps) | figures, log=update == 1 or update % log_interval == 0)
    return model


def _warn_if_too_short(run: Run, rollouts_to_wait: int, steps_on_this_rank: int) -> None:
    first_learning = run.steps + rollouts_to_wait * sum(run.communicator.gather(steps_on_this_rank))
    if run.steps < run.total_steps <= first_learning and run.communicator.is_root:
        message = (
            f"The run ends at step {run.total_steps:,}, before it learns anything: the first {first_learning:,} steps "
            "only gather statistics. Lower init_rollouts."
        )
        warnings.warn(message, stacklevel=6)
