"""Proximal Policy Optimization with a clipped objective (Schulman et al., 2017, arXiv:1707.06347)."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from baselines import kit
from baselines.common.math_util import explained_variance

from . import defaults
from .agent import Agent, Batch, Coefficients
from .pixels import AuxiliaryMethod, auxiliary_steps
from .sde import check_sde


@kit.algorithm(
    "ppo2", Agent, presets=defaults, free=("init_fn", "update_fn"), actors="rollouts", prepare=kit.with_encoders_network
)
def learn(
    *,
    network: Any = None,
    env: Any,
    total_timesteps: kit.Natural,
    nsteps: kit.Count = 2048,
    ent_coef: float | Callable[[float], float] = 0.0,
    lr: kit.Scheduled = 3e-4,
    vf_coef: kit.NonNegative = 0.5,
    max_grad_norm: kit.Positive | None = 0.5,
    gamma: kit.Fraction = 0.99,
    lam: kit.Fraction = 0.95,
    log_interval: kit.Count = 10,
    nminibatches: kit.Count = 4,
    noptepochs: kit.Count = 4,
    cliprange: kit.Scheduled = 0.2,
    save_interval: kit.Natural = 0,
    update_fn: Callable[[int], Any] | None = None,
    init_fn: Callable[[], Any] | None = None,
    cliprange_vf: kit.Positive | Callable[[float], float] | Literal[False] | None = None,
    target_kl: kit.Positive | None = None,
    microbatch_size: kit.Count | None = None,
    noise_hold: kit.Fraction | Callable[[float], float] = 0.0,
    use_sde: bool = False,
    sde_sample_freq: kit.Count | None = 2,
    curiosity: kit.CuriosityMethod = None,
    curiosity_coef: kit.Scheduled = 1.0,
    curiosity_lr: kit.Scheduled = 1e-4,
    encoder_path: kit.PathLike | None = None,
    freeze_encoder: bool = False,
    random_shift: kit.Natural | None = 0,
    random_color: kit.Fraction = 0.0,
    auxiliary: AuxiliaryMethod = None,
    auxiliary_lr: kit.Scheduled = 3e-4,
    mask_actions: bool = False,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool = False,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with PPO, and return the model.

    Args:
        ent_coef: Weight of the entropy bonus, or a function of f.
        log_interval: Updates between log rows.
        nminibatches: Minibatches in an epoch. It must divide nsteps times the envs of a rank.
        noptepochs: Passes over each rollout.
        cliprange: How far the probability ratio may move from 1 and still be rewarded, or a function of f.
        update_fn: Called with the update's number after each update.
        init_fn: Called once, before the first rollout.
        cliprange_vf: How far a value may move in an update, or a function of f. None uses cliprange, and
            False turns value clipping off.
        target_kl: Ends an update early, at the first minibatch whose approxkl exceeds 1.5 times this.
        microbatch_size: Takes each minibatch's gradient in pieces of this size, which saves memory.
        noise_hold: The chance that a step samples with the noise of the step before, or a function of f. Held noise
            explores further where the effects of independent actions cancel. With use_sde, it is the chance that a draw
            is skipped.
        use_sde: Whether Box actions explore by gSDE: noise that is a function of the state.
        sde_sample_freq: Steps of each env between draws of that function. None draws once for each rollout.
        curiosity: Adds a bonus to the rewards of steps whose outcome is still unknown: a forward model's error (icm),
            or the variance of five such models (disagreement).
        curiosity_coef: Weight of that bonus, whose discounted sum has a deviation of 1, or a function of f.
        curiosity_lr: The learning rate of those models, or a function of f. With less, the bonus lasts longer.
        random_color: Like random_shift, with a tint of up to this share of each colour's range.
        auxiliary: A method of pre-training, whose loss then also trains the convolutions on each rollout. With
            freeze_encoder nothing else trains them.
        auxiliary_lr: The learning rate of that loss, or a function of f.
    """
    run = kit.current_run()
    check_sde(run, use_sde, sde_sample_freq, nsteps)
    current_lr, current_clip = run.schedule("lr", lr), run.schedule("cliprange", cliprange)
    current_value_clip = run.schedule("cliprange_vf", cliprange_vf or cliprange)
    current_hold = run.schedule("noise_hold", noise_hold)
    current_ent_coef = run.schedule("ent_coef", ent_coef) if callable(ent_coef) else lambda: ent_coef
    augmentation = kit.Augmentation(run.spec, random_shift, random_color)
    kit.start_encoder(run, encoder_path, freeze_encoder)
    agent = run.build(
        ent_coef=float(ent_coef(1.0)) if callable(ent_coef) else ent_coef,
        vf_coef=vf_coef,
        max_grad_norm=max_grad_norm,
        use_sde=use_sde,
        unsaved={"microbatch_size": microbatch_size, "sde_sample_freq": sde_sample_freq, "augmentation": augmentation},
        **{"curiosity": curiosity} if curiosity else {},
    )
    collector = run.rollouts(nsteps, keeps_reached=bool(curiosity))
    add_bonus = kit.curiosity_bonus(run, curiosity_coef, curiosity_lr, gamma, steps=noptepochs * nminibatches)
    train_encoder = auxiliary_steps(run, auxiliary, auxiliary_lr, steps=noptepochs * nminibatches)
    minibatches = Minibatches(run, nsteps, nminibatches, noptepochs, microbatch_size)
    update = run.compile(agent.update)

    for number in run.updates(run.env.num_envs * nsteps, progress=progress_keys, before_first=init_fn):
        rollout = collector.collect(noise_hold=current_hold())
        run.record()
        rollout = add_bonus(rollout)
        returns = rollout.values + kit.estimate_advantages(rollout, gamma, lam)
        batch = Batch.of(rollout, returns, augmentation.draw(run.rng, *returns.shape))
        rests = kit.rests(run, rollout, batch.returns)
        value_clip = None if cliprange_vf is False else current_value_clip()
        now = Coefficients(current_lr(), current_clip(), value_clip, current_ent_coef(), target_kl, float(not rests))
        metrics = update(batch, minibatches.shuffled(run.rng), now)
        if not rests:
            train_encoder(rollout)
            agent.policy.observe(batch.obs)
        if use_sde and number == 1 and run.is_from_scratch:  # only real observations show how large the features are
            agent.policy.fit_noise(batch.obs, batch.states, run.communicator)
        if update_fn is not None:
            update_fn(number)
        metrics["misc/explained_variance"] = explained_variance(batch.old_values, batch.returns)
        run.log(metrics, write=number == 1 or number % log_interval == 0)
    return run.model


class Minibatches:
    """Shuffles single steps, or for a recurrent policy stretches of one env that are as long as the sizes allow."""

    def __init__(self, run: kit.Run, nsteps: int, count: int, epochs: int, microbatch_size: int | None = None) -> None:
        envs, self.count, self.epochs = run.env.num_envs, count, epochs
        size = envs * nsteps
        if size % count:
            small = [n for n in range(1, math.isqrt(size) + 1) if size % n == 0]
            nearest = min(small + [size // n for n in reversed(small)], key=lambda n: abs(n - count))
            raise kit.UsageError(
                f"nminibatches={count} doesn't divide the batch of {size} steps (nsteps={nsteps} in each of {envs} "
                f"envs). Try nminibatches={nearest}."
            )
        self.sequences = np.arange(size, dtype=np.int32)[:, None]
        if run.model.policy.training_state_width:
            self.sequences = self.sequences.reshape(nsteps, envs).T.reshape(-1, nsteps * math.gcd(envs, count) // count)
        if microbatch_size and size // count % microbatch_size:
            raise kit.UsageError(
                f"microbatch_size={microbatch_size} doesn't divide the minibatch of {size // count} steps. Choose a "
                "divisor of that."
            )
        if microbatch_size and microbatch_size % (length := self.sequences.shape[1]):
            raise kit.UsageError(
                f"microbatch_size={microbatch_size} would split the recurrent policy's sequences of {length} steps. "
                "Choose a multiple of that."
            )

    def shuffled(self, rng: np.random.Generator) -> np.ndarray:
        """The rows of all epochs' minibatches: [minibatch, time, sequence]."""
        epochs = self.sequences[[rng.permutation(len(self.sequences)) for _ in range(self.epochs)]]
        return np.ascontiguousarray(epochs.reshape(self.epochs * self.count, -1, epochs.shape[-1]).swapaxes(1, 2))


def progress_keys(run: kit.Run) -> dict[str, Any]:
    """Those of OpenAI Baselines."""
    return {
        "fps": run.clock.speed(run.steps),
        "eprewmean": run.episodes.mean_return,
        "eplenmean": run.episodes.mean_length,
        "misc/serial_timesteps": run.update * run.arguments["nsteps"],
        "misc/nupdates": run.update,
        "misc/total_timesteps": run.steps,
        "misc/time_elapsed": run.clock.elapsed,
    }
