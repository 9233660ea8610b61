"""A policy with a second value head for the bonus, and PPO's gradient steps on both streams of rewards."""

from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import tf
from baselines.ppo2.agent import Batch, Coefficients, loss_terms, take_steps

from .novelty import Distillation

EXTRINSIC, INTRINSIC = 0, 1


class TwoValuePolicy(kit.ActorCritic):
    """An actor-critic whose values have the columns EXTRINSIC and INTRINSIC. Users get to see the first."""

    def __init__(self, spec: kit.EnvSpec, network: kit.Network) -> None:
        super().__init__(spec, network, recurrent=True)
        head = kit.orthogonal_dense(1, gain=1.0)
        head.build(self.value_network.output_shape)
        self.intrinsic_head = kit.Weights(head)

    def values_of(self, features: tf.Tensor) -> tf.Tensor:
        return tf.concat([head(features) for head in (self.value_head, *self.intrinsic_head.layers)], axis=1)

    def step(self, observation: Any, **extra_feed: Any) -> tuple[Any, Any, Any, Any]:
        actions, values, state, neglogps = super().step(observation, **extra_feed)
        return actions, values[:, EXTRINSIC], state, neglogps

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        return super().value(ob, *args, **kwargs)[:, EXTRINSIC]

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        found = super().inspect(obs, samples, state, mask)
        return found | {"value": found["value"][:, EXTRINSIC]} if "value" in found else found


class Agent:
    """The policy, its optimiser, and the networks that measure novelty."""

    kept = ("predictor_hidden",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        ext_coef: float,
        int_coef: float,
        predictor_hidden: int,
        ent_coef: float,
        vf_coef: float,
        max_grad_norm: float | None,
    ) -> None:
        self.ext_coef, self.int_coef, self.ent_coef, self.vf_coef = ext_coef, int_coef, ent_coef, vf_coef
        self.policy = TwoValuePolicy(spec, network)
        head = self.policy.intrinsic_head.layers
        self.optimizer = kit.Adam(self.policy, head, epsilon=1e-5, max_grad_norm=max_grad_norm)
        self.novelty = Distillation(spec, predictor_hidden)

    def update(self, batch: Batch, minibatches: tf.Tensor, lr: Any, cliprange: Any, target_kl: Any) -> kit.Metrics:
        """PPO's steps, with no value clipping. The batch's returns and values have a column for each stream."""
        now = Coefficients(lr, cliprange, None, self.ent_coef, target_kl)
        return take_steps(self.optimizer, lambda minibatch: self.gradient(minibatch, now), batch, minibatches, now)

    def gradient(self, batch: Batch, now: Coefficients) -> tuple[tf.Tensor, kit.Metrics]:
        """The gradient and the metrics, both averaged over ranks."""
        gains = (batch.returns - batch.old_values) * [self.ext_coef, self.int_coef]
        advantages = kit.standardize(tf.reduce_sum(gains, axis=1))
        with tf.GradientTape() as tape:
            pd, values = self.policy(batch.obs, batch.states, batch.starts, batch.mask)
            terms = loss_terms(pd, values, batch, advantages, now)
            of_policy = terms["loss/policy_loss"] - now.ent_coef * terms["loss/policy_entropy"]
            loss = of_policy + self.vf_coef * terms["loss/value_loss"]
        (gradient,), terms = self.optimizer.mean_over_ranks.with_metrics([self.optimizer.gradient(tape, loss)], terms)
        return gradient, terms

    def check_saved(self, saved: kit.State) -> None:
        """Another width would start the predictor again, and all that the model has seen would count as new."""
        if (width := saved["settings"]["predictor_hidden"]) != self.novelty.width:
            name = saved.get("path", "The saved model")
            raise kit.UsageError(f"{name} has another predictor. Set predictor_hidden={width}, or use baselines.load.")
