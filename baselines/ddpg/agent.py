"""DDPG's networks, the statistics by which it standardises, and its gradient step."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.mpi_running_mean_std import RunningMeanStd
from baselines.kit import keras, tf

from .exploration import NoisyPolicy

HEAD_BOUND = 0.003
LEAST_STD = 0.1


class Agent:
    """A deterministic actor and a critic, each with a target. `learn` describes the settings."""

    shaping = ("normalize_observations", "normalize_returns", "popart")
    kept = ("reward_scale",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        noise_type: str | None,
        normalize_observations: bool,
        normalize_returns: bool,
        popart: bool,
        critic_l2_reg: float,
        clip_norm: float | None,
        tau: float,
        reward_scale: float = 1.0,
    ) -> None:
        def with_target(outputs: int, action_size: int = 0) -> list[Any]:
            near_zero = keras.initializers.RandomUniform(-HEAD_BOUND, HEAD_BOUND)
            heads = (keras.layers.Dense(outputs, kernel_initializer=near_zero) for _ in range(2))
            options: dict[str, Any] = {"action_size": action_size, "standardized": normalize_observations}
            return [network.with_head(spec, head, **options) for head in heads]

        network.adapt(lambda given: given() if is_factory(given, {}) else given)
        kit.expect_copies(4)
        size, encoder = kit.unit_actions(spec).size, spec.observations
        self.actor, self.target_actor = with_target(size)
        self.critic, self.target_critic = with_target(1, size)
        kit.polyak([self.target_actor, self.target_critic], [self.actor, self.critic])
        self.actor_optimizer, self.critic_optimizer = kit.Adam(self.actor), kit.Adam(self.critic)
        self.popart, self.critic_l2_reg, self.clip_norm, self.tau = popart, critic_l2_reg, clip_norm, tau

        self.return_scale = ReturnScale() if normalize_returns else None
        self.observation_moments: Any = None
        self.observation_scale: Any = None
        # Networks scale pixels themselves, and what VecNormalize has standardised isn't standardised again.
        if normalize_observations and not (encoder.is_all_pixels or spec.normalizes_observations):
            shape, pixels = encoder.shape, encoder.leading_pixels
            self.observation_moments = RunningMeanStd(shape=(shape[0] - pixels, *shape[1:]))
            self.observation_scale = kit.Standardize(pixels)
            self.observation_scale.build(tf.TensorShape([None, *shape]))
        self.policy = NoisyPolicy(
            spec,
            [layer for layer in (self.observation_scale, self.actor) if layer is not None],
            lambda obs, actions: self.values(self.critic, self.standardized(obs), actions)[None],
            noise_type,
            reward_scale,
        )

    def observe(self, batches: Sequence[np.ndarray], communicator: kit.Communicator) -> None:
        """Add observations to the statistics. All ranks call it together, and the networks follow at `update`."""
        if self.observation_moments is not None:
            obs = np.concatenate(batches)[:, self.observation_scale.pixels :]
            self.observation_moments.update_over(communicator, obs)

    def observation_statistics(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The means and deviations for `update`."""
        moments = self.observation_moments
        return moments and (moments.mean.astype(np.float32), moments.std.astype(np.float32))

    def update(self, batch: kit.Transitions, statistics: Any, actor_lr: tf.Tensor, critic_lr: tf.Tensor) -> kit.Metrics:
        """One gradient step of the actor and the critic, and then one of their targets."""
        if statistics is not None:
            self.observation_scale.adopt(*statistics)
        obs, next_obs = self.standardized(batch.obs), self.standardized(batch.next_obs)
        next_values = self.values(self.target_critic, next_obs, tf.tanh(self.target_actor(next_obs)))
        targets = self.in_critic_units(batch.returns + batch.discounts * next_values)

        with tf.GradientTape() as actor_tape:
            actor_loss = -tf.reduce_mean(self.values(self.critic, obs, tf.tanh(self.actor(obs, training=True))))
        with tf.GradientTape() as critic_tape:
            errors = self.critic(kit.with_actions(obs, batch.actions), training=True)[:, 0] - targets
            critic_loss = tf.reduce_mean(tf.square(errors)) + self.weight_penalty()
        own = [
            self.clipped_gradient(self.actor_optimizer, actor_tape, actor_loss),
            self.clipped_gradient(self.critic_optimizer, critic_tape, critic_loss),
        ]
        losses = {"actor_loss": actor_loss, "critic_loss": critic_loss}
        (actor_gradient, critic_gradient), losses = self.actor_optimizer.mean_over_ranks.with_metrics(own, losses)
        self.actor_optimizer.apply(actor_gradient, actor_lr)
        self.critic_optimizer.apply(critic_gradient, critic_lr)
        kit.polyak([self.target_actor, self.target_critic], [self.actor, self.critic], self.tau)
        return losses

    def standardized(self, obs: tf.Tensor) -> tf.Tensor:
        obs = tf.cast(obs, tf.float32)
        return obs if self.observation_scale is None else self.observation_scale(obs)

    def values(self, critic: Any, standardized: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """In the units of the replay's rewards."""
        outputs = critic(kit.with_actions(standardized, actions))[:, 0]
        if self.return_scale is None:
            return outputs
        mean, std = self.return_scale.mean_and_std()
        return outputs * std + mean

    def in_critic_units(self, targets: tf.Tensor) -> tf.Tensor:
        """With normalised returns, the statistics take in `targets` first."""
        if self.return_scale is None:
            return targets
        old_mean, old_std = self.return_scale.mean_and_std()
        self.return_scale.observe(targets, self.critic_optimizer.mean_over_ranks)
        mean, std = self.return_scale.mean_and_std()
        for critic in (self.critic, self.target_critic) if self.popart else ():
            kit.preserve_outputs(critic.layers[-1], old_mean, old_std, mean, std)
        return (targets - mean) / std

    def weight_penalty(self) -> Any:
        hidden = self.critic.layers[0].trainable_weights
        kernels = [weight.value for weight in hidden if weight.ndim > 1 and weight.name != "bias"]
        return self.critic_l2_reg * sum(map(tf.nn.l2_loss, kernels)) if self.critic_l2_reg else 0.0

    def clipped_gradient(self, optimizer: kit.Optimizer, tape: tf.GradientTape, loss: tf.Tensor) -> tf.Tensor:
        """Each tensor's part is clipped by itself, and before the ranks average it."""
        gradient, limit = optimizer.gradient(tape, loss), self.clip_norm
        if limit is None:
            return gradient
        return kit.flatten([kit.clip_norm(part, limit) for part in kit.unflatten(gradient, optimizer.variables)])


class ReturnScale:
    """The mean, variance and count of all targets so far. They change at each gradient step, so they are weights."""

    def __init__(self) -> None:
        start = RunningMeanStd()
        self.weights = [tf.Variable(np.float64(x), trainable=False) for x in (start.mean, start.var, start.count)]

    def mean_and_std(self) -> tuple[tf.Tensor, tf.Tensor]:
        mean, variance = (tf.cast(weight, tf.float32) for weight in self.weights[:2])
        return mean, tf.maximum(tf.sqrt(variance), LEAST_STD)

    def observe(self, targets: tf.Tensor, mean_over_ranks: Any) -> None:
        moments = RunningMeanStd()
        moments.mean, moments.var, moments.count = (weight.read_value() for weight in self.weights)
        centre = tf.cast(moments.mean, tf.float32)  # so that float32 squares lose nothing of the variance
        (powers,) = mean_over_ranks(tf.stack([tf.reduce_mean((targets - centre) ** power) for power in (1, 2)]))
        shift, square = tf.unstack(tf.cast(powers, tf.float64))
        variance, count = tf.maximum(square - shift * shift, 0), targets.shape[0] * mean_over_ranks.communicator.size
        moments.update_from_moments(tf.cast(centre, tf.float64) + shift, variance, count)
        for weight, value in zip(self.weights, (moments.mean, moments.var, moments.count), strict=True):
            weight.assign(value)


def is_factory(network: Any, options: dict[str, Any]) -> bool:
    """Whether it is a function that makes a network from these options, and so needs no observations."""
    if not callable(network) or isinstance(network, keras.Layer | type):
        return False
    try:
        inspect.signature(network).bind(**options)
    except (TypeError, ValueError):
        return False
    return True
