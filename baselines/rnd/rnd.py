"""Exploration by random network distillation (Burda et al., 2018, arXiv:1810.12894)."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np

from baselines import kit
from baselines.common.math_util import explained_variance
from baselines.ppo2.agent import Batch
from baselines.ppo2.ppo2 import Minibatches, progress_keys

from . import defaults
from .agent import EXTRINSIC, INTRINSIC, Agent

EndlessDiscount: TypeAlias = Annotated[float, kit.Range("of at least 0 and below 1", lambda x: 0 <= x < 1)]
Share: TypeAlias = Annotated[float, kit.Range("above 0 and at most 1", lambda x: 0 < x <= 1)]


@kit.algorithm("rnd", Agent, presets=defaults)
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: kit.Natural,
    ext_coef: kit.NonNegative = 2.0,
    int_coef: kit.NonNegative = 1.0,
    gamma: kit.Fraction = 0.999,
    int_gamma: EndlessDiscount = 0.99,
    init_rollouts: kit.Natural | None = None,
    predictor_hidden: kit.Count = 256,
    predictor_fraction: Share = 0.25,
    predictor_lr: kit.Scheduled | None = None,
    nsteps: kit.Count = 128,
    nminibatches: kit.Count = 4,
    noptepochs: kit.Count = 4,
    lr: kit.Scheduled = 1e-4,
    lam: kit.Fraction = 0.95,
    cliprange: kit.Scheduled = 0.1,
    ent_coef: float = 0.001,
    vf_coef: kit.NonNegative = 0.5,
    max_grad_norm: kit.Positive | None = 0.5,
    target_kl: kit.Positive | None = None,
    mask_actions: bool = False,
    log_interval: kit.Count = 10,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool = False,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with PPO and a bonus for unfamiliar observations, and return the model.

    Args:
        ext_coef: Weight of the advantage from the env's rewards. 0 explores and does nothing else.
        int_coef: Weight of the advantage from the bonus.
        gamma: Discount of the env's rewards.
        int_gamma: Discount of the bonus, whose return doesn't stop at an episode's end.
        init_rollouts: Rollouts that only gather statistics of the observations. Their steps count in
            total_timesteps, and a loaded model's own rollouts count here. By default a tenth of the run, from 1 to 50.
        predictor_hidden: Units in each dense layer of the predictor and of the random network.
        predictor_fraction: The share of each minibatch that the predictor trains on. With less, the bonus lasts longer.
        predictor_lr: The predictor's learning rate, or a function of f. None uses lr.
        nminibatches: Minibatches in an epoch. It must divide nsteps times the envs of a rank.
        noptepochs: Passes over each rollout.
        cliprange: How far the probability ratio may move from 1 and still be rewarded, or a function of f.
        vf_coef: Weight of each of the two value losses.
        max_grad_norm: The policy's gradient is scaled down to this norm. None leaves it as it is.
        target_kl: Ends the policy's update at the first minibatch whose approxkl exceeds 1.5 times this.
        log_interval: Rollouts between log rows.
    """
    run = kit.current_run()
    current_lr, current_clip = run.schedule("lr", lr), run.schedule("cliprange", cliprange)
    current_predictor_lr = current_lr if predictor_lr is None else run.schedule("predictor_lr", predictor_lr)
    agent = run.build(
        ext_coef=ext_coef,
        int_coef=int_coef,
        predictor_hidden=predictor_hidden,
        ent_coef=ent_coef,
        vf_coef=vf_coef,
        max_grad_norm=max_grad_norm,
    )
    novelty, collector = agent.novelty, run.rollouts(nsteps, Collector)
    minibatches, size = Minibatches(run, nsteps, nminibatches, noptepochs), run.env.num_envs * nsteps
    predictor_rows = math.ceil(predictor_fraction * size / nminibatches)
    update = run.compile(agent.update)
    if init_rollouts is None:
        rollouts = total_timesteps // sum(run.communicator.gather(size))
        init_rollouts = run.arguments["init_rollouts"] = min(50, max(1, rollouts // 10))

    def warn_if_too_short() -> None:
        waits_until = run.steps + (init_rollouts - novelty.rollouts_seen) * run.steps_per_update
        if run.steps < run.total_steps <= waits_until:
            run.say(
                f"Warning: the run ends at step {run.total_steps:,}, before it learns anything. The first "
                f"{waits_until:,} steps only gather statistics. Lower init_rollouts."
            )

    for number in run.updates(size, progress=progress_keys, before_first=warn_if_too_short):
        rollout = collector.collect()
        run.record()
        reached, metrics = rollout.reached.reshape(size, -1), {}
        novelty.observe(reached)
        if novelty.rollouts_seen > init_rollouts:
            errors = novelty.errors(reached).reshape(rollout.rewards.shape)
            bonus = novelty.scaled(errors, collector.discounted_sums(errors, int_gamma))
            batch = Batch.of(rollout, estimate_returns(rollout, bonus, gamma, int_gamma, lam))
            metrics = update(batch, minibatches.shuffled(run.rng), current_lr(), current_clip(), target_kl)

            rows = kit.shuffled_minibatches(run.rng, size, size // nminibatches, noptepochs)[:, :predictor_rows]
            explained = list(map(explained_variance, batch.old_values.T, batch.returns.T))
            metrics |= novelty.train((reached,), rows, current_predictor_lr()) | {
                "bonus_mean": novelty.mean(bonus),
                "misc/explained_variance": explained[EXTRINSIC],
                "misc/int_explained_variance": explained[INTRINSIC],
            }
        agent.policy.observe(kit.merge_time_and_env(rollout.obs))
        run.log(metrics, write=number == 1 or number % log_interval == 0)
    return run.model


def estimate_returns(rollout: kit.Rollout, bonus: np.ndarray, gamma: float, int_gamma: float, lam: float) -> np.ndarray:
    """[time, env, stream]. The bonus's return runs on into the next episode, or else risks would be shunned."""
    values, following = rollout.values, np.concatenate([rollout.values[1:], rollout.last_values[None]])
    extrinsic = dataclasses.replace(
        rollout, values=values[..., EXTRINSIC], next_values=rollout.next_values[..., EXTRINSIC]
    )
    intrinsic = dataclasses.replace(
        rollout,
        rewards=bonus,
        dones=np.zeros_like(rollout.dones),
        values=values[..., INTRINSIC],
        next_values=following[..., INTRINSIC],
    )
    advantages = kit.estimate_advantages(extrinsic, gamma, lam), kit.estimate_advantages(intrinsic, int_gamma, lam)
    return values + np.stack(advantages, axis=-1)


class Collector(kit.RolloutCollector):
    """Its checkpoints also hold the discounted sums of each env's errors."""

    def __init__(self, env: Any, policy: kit.ActorCritic, nsteps: int, rng: Any, **options: Any) -> None:
        super().__init__(env, policy, nsteps, rng, keeps_reached=True, **options)
        self.discounted_sums = kit.DiscountedSums(env.num_envs)

    def get_state(self) -> kit.State:
        return super().get_state() | self.discounted_sums.get_state()

    def set_state(self, state: kit.State) -> None:
        super().set_state(state)
        self.discounted_sums.set_state(state)
