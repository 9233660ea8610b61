"""V-MPO's policy and dual variables, its loss, and its gradient steps on a rollout."""

import math
from typing import Any

from baselines import kit
from baselines.common.distributions import CompositePd, DiagGaussianPd, Pd
from baselines.kit import tf
from baselines.mpo.losses import Reweighting, constraint_loss, decoupled_kls, reweight
from baselines.ppo2.agent import Batch

from .selection import Selection

LOWEST_DUAL = 1e-8


class PopArtPolicy(kit.ActorCritic):
    """An actor-critic whose value head has normalised outputs. Its values are in the units of the rewards."""

    def __init__(self, spec: kit.EnvSpec, network: kit.Network) -> None:
        super().__init__(spec, network, recurrent=True)
        self.value_head.kernel.assign(tf.zeros(self.value_head.kernel.shape))  # any other start would have a unit
        self.pop_art = kit.PopArt(self.value_head)

    def values_of(self, features: tf.Tensor) -> tf.Tensor:
        return self.pop_art.unnormalized(super().values_of(features))


class Duals:
    """The temperature and the two multipliers. They are no weights, so that a policy of ppo2 or bc fits the agent."""

    def __init__(self, *starts: float) -> None:
        self._starts = starts
        self.values = tf.Variable(starts, dtype=tf.float32)

    def get_state(self) -> kit.State:
        return {"values": self.values.numpy()}

    def set_state(self, state: kit.State) -> None:
        self.values.assign(state["values"])

    def restart(self) -> None:
        self.values.assign(self._starts)


def reweight_half(top_advantages: tf.Tensor, temperature: tf.Tensor, epsilon: float) -> Reweighting:
    """MPO's E-step, with the better half of a batch in place of one state's actions."""
    log_prior = tf.fill((1, top_advantages.shape[0]), -math.log(top_advantages.shape[0]))
    return reweight(log_prior, top_advantages[None], temperature, epsilon)


def split_kl(old: Pd, new: Pd) -> tuple[Any, Any]:
    """The mean KL(old || new) in two parts: that of discrete choices and Gaussians' means, and that of their stds."""
    if isinstance(old, CompositePd) and isinstance(new, CompositePd):
        of_policy, of_std = zip(*map(split_kl, old.parts, new.parts), strict=True)
        return sum(of_policy), sum(of_std)
    if isinstance(old, DiagGaussianPd) and isinstance(new, DiagGaussianPd):
        of_mean, of_std = decoupled_kls(old.mean, old.logstd, new.mean, new.logstd)
        return tf.reduce_sum(of_mean), tf.reduce_sum(of_std)
    return tf.reduce_mean(old.kl(new)), 0.0


class Agent:
    """An actor-critic with Pop-Art, and the dual variables. `learn` describes the settings."""

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        epsilon: float,
        epsilon_policy: float | None,
        epsilon_std: float,
        init_temperature: float,
        init_alpha: float | None,
        init_alpha_std: float,
        popart_rate: float,
        max_grad_norm: float | None,
    ) -> None:
        self.policy = PopArtPolicy(spec, network)
        self.has_gaussian = getattr(self.policy.policy_head, "logstd", None) is not None
        self.duals = Duals(init_temperature, init_alpha or (1.0 if self.has_gaussian else 5.0), init_alpha_std)
        self.optimizer = kit.Adam(self.policy, max_grad_norm=max_grad_norm)
        self.duals_optimizer = kit.Adam(self.duals.values)
        self.epsilon, self.epsilon_std, self.popart_rate = epsilon, epsilon_std, popart_rate
        self.epsilon_policy = epsilon_policy or (0.0075 if self.has_gaussian else 0.01)

    def update(
        self,
        batch: Batch,
        outputs: tf.Tensor,
        minibatches: tf.Tensor,
        selections: Selection,
        lr: tf.Tensor,
        dual_lr: tf.Tensor,
        policy_weight: Any = 1.0,
    ) -> kit.Metrics:
        """A gradient step for each of `minibatches`, which are rows [time, sequence]. `outputs` are the rollout's."""
        head, duals, pop_art = self.policy.policy_head, self.duals.values, self.policy.pop_art
        behaviour = head.from_outputs(outputs).flatparam()  # with the stds from before the first step

        def take_step(index: tf.Tensor) -> kit.Metrics:
            rows, selection = tf.gather(minibatches, index), Selection(*(tf.gather(x, index) for x in selections))
            minibatch, old = batch.take(rows), head.pdfromflat(tf.gather(behaviour, tf.reshape(rows, [-1])))
            pop_art.observe(selection.return_mean, selection.return_variance, self.popart_rate)
            with tf.GradientTape(persistent=True) as tape:
                new, values = self.policy(minibatch.obs, minibatch.states, minibatch.starts, minibatch.mask)
                value_loss = 0.5 * tf.reduce_mean(tf.square((values - minibatch.returns) / pop_art.std))
                policy_loss, metrics = self.policy_loss(old, new, minibatch.samples, selection)
                loss = policy_weight * policy_loss + value_loss
            rates = {self.optimizer: lr, self.duals_optimizer: dual_lr}
            metrics = kit.minimize(tape, dict.fromkeys(rates, loss), rates, metrics | {"loss/value_loss": value_loss})
            duals.assign(tf.maximum(duals, LOWEST_DUAL))
            return metrics

        metrics = kit.repeat(take_step, minibatches.shape[0])
        return metrics | {"popart/mean": pop_art.mean, "popart/std": pop_art.std}

    def policy_loss(self, old: Pd, new: Pd, samples: tf.Tensor, selection: Selection) -> tuple[tf.Tensor, kit.Metrics]:
        """One loss for the policy and the dual variables, and its metrics."""
        temperature, alpha, alpha_std = tf.unstack(self.duals.values)
        half = reweight_half(selection.top_advantages / self.policy.pop_art.std, temperature, self.epsilon)
        weights = tf.gather(tf.pad(half.weights[0], [[0, 1]]), selection.places)
        # The weights of all ranks sum to 1, and the ranks' gradients are then averaged.
        fit = self.optimizer.mean_over_ranks.communicator.size * tf.reduce_sum(weights * new.neglogp(samples))
        kl, kl_of_std = split_kl(old, new)
        loss = fit + half.temperature_loss + constraint_loss(kl, alpha, self.epsilon_policy)
        metrics = {
            "loss/policy_loss": fit,
            "entropy": tf.reduce_mean(new.entropy()),
            "temperature": temperature,
            "alpha": alpha,
            "kl_ratio/weights": half.kl / self.epsilon,
            "kl_ratio/policy": kl / self.epsilon_policy,
        }
        if self.has_gaussian:
            loss += constraint_loss(kl_of_std, alpha_std, self.epsilon_std)
            metrics |= {"alpha_std": alpha_std, "kl_ratio/std": kl_of_std / self.epsilon_std}
        return loss, metrics
