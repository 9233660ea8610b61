"""MPO's networks and dual variables, the actor's loss and the gradient step."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from baselines import kit
from baselines.common.distributions import CategoricalPd, DiagGaussianPd
from baselines.kit import keras, tf

from .losses import (
    LOWEST_RAW_DUAL,
    constraint_loss,
    decoupled_kls,
    distance_from_bounds,
    dual_value,
    expectation,
    reweight,
)
from .policies import CategoricalPolicy, GaussianPolicy, mean_and_log_std
from .rollout import LatentModel, Windows


class Candidates(NamedTuple):
    """Some actions in each state, as the target networks see them. All but `outputs` start with [row, action]."""

    outputs: tf.Tensor
    actions: tf.Tensor
    log_prior: tf.Tensor
    values: tf.Tensor


class Agent:
    """An actor and a critic, each with a target, and the dual variables. `learn` describes the settings."""

    kept = ("rollout_length",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        epsilon: float,
        epsilon_policy: float,
        epsilon_std: float,
        epsilon_penalty: float | None,
        num_samples: int,
        init_std: float,
        init_temperature: float | None,
        init_alpha: float | None,
        init_alpha_std: float,
        max_grad_norm: float | None,
        target_update_period: int,
        rollout_length: int = 0,
    ) -> None:
        network.set_defaults("mlp", num_hidden=256, activation="relu")
        self.is_gaussian = not kit.has_discrete_actions(spec)
        raw_duals: list[Any] = [
            (10 if self.is_gaussian else 3) if x is None else x for x in (init_temperature, init_alpha)
        ]
        if self.is_gaussian:
            self.online, self.target = kit.online_and_target(
                lambda: GaussianPolicy.networks(spec, network, init_std), 2
            )
            self.policy: Any = GaussianPolicy(spec, *self.online, num_samples)
            (temperature, alpha), size = raw_duals, self.policy.actions.size
            raw_duals = [temperature, np.full(size, alpha), np.full(size, init_alpha_std), temperature]
        else:
            self.online, self.target = kit.online_and_target(lambda: CategoricalPolicy.networks(spec, network), 2)
            self.policy = CategoricalPolicy(spec, *self.online)
        (self.actor, self.critic), (self.target_actor, self.target_critic) = self.online, self.target
        self.duals = keras.Layer()
        for start in raw_duals:
            self.duals.add_weight(shape=np.shape(start), initializer="zeros").assign(start)
        self.actor_optimizer = kit.Adam(self.actor, max_grad_norm=max_grad_norm)
        self.critic_optimizer = kit.Adam(self.critic, max_grad_norm=max_grad_norm)
        self.duals_optimizer = kit.Adam(self.duals.weights)
        self.epsilon, self.epsilon_policy, self.epsilon_std = epsilon, epsilon_policy, epsilon_std
        self.epsilon_penalty, self.target_update_period = epsilon_penalty, target_update_period
        self.latent: Any = None
        if rollout_length:
            features = sum(model.layers[0].output_shape[-1] for model in self.online)
            self.latent = LatentModel(features, spaces.flatdim(spec.action_space), is_discrete=not self.is_gaussian)
            self.latent_optimizer = kit.Adam(self.latent, max_grad_norm=max_grad_norm)

    def update(
        self, batch: kit.Transitions, noise: Any, windows: Windows | None = None, *, lr: tf.Tensor, dual_lr: tf.Tensor
    ) -> kit.Metrics:
        """One gradient step of the critic, the actor and the duals, and if it is due a copy to the targets."""
        actor, critic, duals = self.actor_optimizer, self.critic_optimizer, self.duals_optimizer
        now, targets = self.candidates(batch.obs, noise), self.targets(batch, noise)
        with tf.GradientTape(persistent=True) as tape:
            values = self.policy.values(self.critic, batch.obs, batch.actions[:, None], training=True)[:, 0]
            critic_loss = kit.squared_error(values[None], targets)
            loss_of = self.gaussian_loss if self.is_gaussian else self.categorical_loss
            loss, metrics = loss_of(self.actor(batch.obs, training=True), now, *map(dual_value, duals.variables))
        metrics |= {"loss/critic_loss": critic_loss, "loss/actor_loss": loss, "mean_q": tf.reduce_mean(values)}
        losses = {actor: loss, critic: critic_loss, duals: loss}
        if windows is not None:
            wanted = self.rollout_targets(windows, noise)
            with tape:
                parts = self.latent.losses(self.embed(batch.obs, batch.actions, training=True), windows, *wanted)
                added = tf.add_n(list(parts.values()))
                losses |= {actor: loss + added, critic: critic_loss + added, self.latent_optimizer: added}
            metrics |= parts
        metrics = kit.minimize(tape, losses, dict.fromkeys(losses, lr) | {duals: dual_lr}, metrics)
        for raw in duals.variables:
            raw.assign(tf.maximum(raw, LOWEST_RAW_DUAL))
        is_due = tf.equal(critic.steps % self.target_update_period, 0)
        tf.cond(is_due, lambda: kit.polyak(self.target, self.online), lambda: None)
        return metrics

    def candidates(self, obs: tf.Tensor, noise: Any) -> Candidates:
        outputs = self.target_actor(obs)
        actions, log_prior = self.policy.propose(outputs, noise)
        return Candidates(outputs, actions, log_prior, self.policy.values(self.target_critic, obs, actions))

    def targets(self, batch: kit.Transitions, noise: Any) -> tf.Tensor:
        """The critic's."""
        later = self.candidates(batch.next_obs, noise)
        return batch.returns + batch.discounts * tf.reduce_sum(tf.exp(later.log_prior) * later.values, axis=-1)

    def embed(self, obs: tf.Tensor, actions: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The features under the actor's head and the critic's. Only a critic of Box actions reads the action."""
        inputs = kit.with_actions(obs, actions) if self.is_gaussian else obs
        pairs = zip(self.online, (obs, inputs), strict=True)
        return tf.concat([model.layers[0](tf.cast(x, tf.float32), training=training) for model, x in pairs], axis=1)

    def rollout_targets(self, windows: Windows, noise: Any) -> tuple[tf.Tensor, Any]:
        """The critic's targets and a categorical policy's weights, with a row for each step of each window."""
        steps = tf.nest.map_structure(
            lambda x: None if x is None else tf.reshape(x, (-1, *x.shape[2:])), windows.transitions
        )
        if self.is_gaussian:
            return self.targets(steps, tf.repeat(noise, windows.is_real.shape[1], axis=0)), None
        old, temperature = self.candidates(steps.obs, None), dual_value(self.duals_optimizer.variables[0])
        return self.targets(steps, None), reweight(old.log_prior, old.values, temperature, self.epsilon).weights

    def categorical_loss(self, logits: tf.Tensor, old: Candidates, *duals: tf.Tensor) -> tuple[tf.Tensor, kit.Metrics]:
        """One loss for the actor and the dual variables, and its metrics."""
        (temperature, alpha), policy = duals, CategoricalPd(logits)
        weights, loss, kl_of_weights = reweight(old.log_prior, old.values, temperature, self.epsilon)
        kl = tf.reduce_mean(CategoricalPd(old.outputs).kl(policy))
        loss += constraint_loss(kl, alpha, self.epsilon_policy) - expectation(weights, tf.nn.log_softmax(logits))
        ratios = {"kl_ratio/weights": kl_of_weights / self.epsilon, "kl_ratio/policy": kl / self.epsilon_policy}
        return loss, ratios | {"temperature": temperature, "alpha": alpha, "entropy": tf.reduce_mean(policy.entropy())}

    def gaussian_loss(self, outputs: tf.Tensor, old: Candidates, *duals: tf.Tensor) -> tuple[tf.Tensor, kit.Metrics]:
        """The same, with separate bounds for the mean and the std, and a penalty for actions beyond -1 and 1."""
        temperature, alpha, alpha_std, penalty_temperature = duals
        (mean, log_std), (old_mean, old_log_std) = mean_and_log_std(outputs), mean_and_log_std(old.outputs)
        weights, loss, kl_of_weights = reweight(old.log_prior, old.values, temperature, self.epsilon)
        kl_of_mean, kl_of_std = decoupled_kls(old_mean, old_log_std, mean, log_std)
        loss += constraint_loss(kl_of_mean, alpha, self.epsilon_policy)
        loss += constraint_loss(kl_of_std, alpha_std, self.epsilon_std)
        metrics = {
            "temperature": temperature,
            "alpha": tf.reduce_mean(alpha),
            "alpha_std": tf.reduce_mean(alpha_std),
            "std": tf.reduce_mean(tf.exp(log_std)),
            "kl_ratio/weights": kl_of_weights / self.epsilon,
            "kl_ratio/policy": tf.reduce_mean(kl_of_mean) / self.epsilon_policy,
            "kl_ratio/std": tf.reduce_mean(kl_of_std) / self.epsilon_std,
        }
        if (epsilon := self.epsilon_penalty) is not None:
            penalty = reweight(old.log_prior, -distance_from_bounds(old.actions), penalty_temperature, epsilon)
            weights, loss = weights + penalty.weights, loss + penalty.temperature_loss
            metrics |= {"penalty_temperature": penalty_temperature, "kl_ratio/penalty": penalty.kl / epsilon}
        # Fitted together, the std would shrink as soon as the mean is near the best samples.
        for half_new in ([mean, old_log_std], [old_mean, log_std]):
            loss += expectation(weights, DiagGaussianPd(tf.concat(half_new, axis=-1)[:, None]).neglogp(old.actions))
        return loss, metrics
