"""PPO's loss, and its gradient steps on a rollout."""

from collections.abc import Callable
from typing import Any, NamedTuple

from baselines import kit
from baselines.kit import tf

from .pixels import consistency_loss
from .sde import SdePolicy

KL_MARGIN = 1.5


class Batch(NamedTuple):
    """One row for each step of a rollout."""

    obs: Any
    samples: Any
    returns: Any
    old_values: Any
    old_neglogps: Any
    starts: Any
    mask: Any = None
    states: Any = None
    """Of a recurrent policy, before the step."""
    noise: Any = None
    """With which an `Augmentation` changes the observation."""

    @classmethod
    def of(cls, rollout: kit.Rollout, returns: Any, noise: Any = None) -> "Batch":
        columns = rollout.obs, rollout.samples, returns, rollout.values, rollout.neglogps, rollout.starts
        return cls(*map(kit.merge_time_and_env, (*columns, rollout.mask, rollout.states, noise)))

    def take(self, rows: tf.Tensor) -> "Batch":
        """`rows` is [time, sequence]. The result has those rows in that order, and each sequence's first state."""
        flat = tf.reshape(rows, [-1])
        taken = Batch(*(None if column is None else tf.gather(column, flat) for column in self._replace(states=None)))
        return taken if self.states is None else taken._replace(states=tf.gather(self.states, rows[0]))


class Coefficients(NamedTuple):
    """The numbers that may change between updates. None leaves the feature out."""

    lr: Any
    cliprange: Any
    cliprange_vf: Any
    ent_coef: Any
    target_kl: Any = None
    policy_weight: Any = 1.0


def loss_terms(pd: Any, values: tf.Tensor, batch: Batch, advantages: tf.Tensor, now: Coefficients) -> kit.Metrics:
    """Equation 7 of the paper, and a value loss that is clipped alike. Values in several columns add up."""
    log_ratio = batch.old_neglogps - pd.neglogp(batch.samples)
    ratio = tf.exp(log_ratio)
    value_errors = tf.square(values - batch.returns)
    if now.cliprange_vf is not None:
        clipped = batch.old_values + tf.clip_by_value(values - batch.old_values, -now.cliprange_vf, now.cliprange_vf)
        value_errors = tf.maximum(value_errors, tf.square(clipped - batch.returns))
    return {
        "loss/policy_loss": kit.clipped_surrogate(ratio, advantages, now.cliprange),
        "loss/value_loss": 0.5 * tf.reduce_sum(tf.reduce_mean(value_errors, axis=0)),
        "loss/policy_entropy": tf.reduce_mean(pd.entropy()),
        "loss/approxkl": 0.5 * tf.reduce_mean(tf.square(log_ratio)),
        "loss/clipfrac": tf.reduce_mean(tf.cast(tf.abs(ratio - 1) > now.cliprange, tf.float32)),
    }


def take_steps(
    optimizer: kit.Optimizer, gradient_of: Callable[[Batch], Any], batch: Batch, minibatches: Any, now: Coefficients
) -> kit.Metrics:
    """A gradient step for each of `minibatches`, which are rows [time, sequence], until the KL is too large."""

    def take_step(index: tf.Tensor) -> tuple[kit.Metrics, Any]:
        gradient, metrics = gradient_of(batch.take(tf.gather(minibatches, index)))
        if now.target_kl is None:
            optimizer.apply(gradient, now.lr)
            return metrics, tf.constant(True)
        is_near = ~(metrics["loss/approxkl"] > KL_MARGIN * now.target_kl)
        tf.cond(is_near, lambda: optimizer.apply(gradient, now.lr), lambda: None)
        return metrics, is_near

    return kit.repeat(take_step, minibatches.shape[0])


class Agent:
    """An actor-critic with one optimiser. `ent_coef` is where that of `Coefficients` starts."""

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        ent_coef: float,
        vf_coef: float,
        max_grad_norm: float | None,
        microbatch_size: int | None = None,
        use_sde: bool = False,
        sde_sample_freq: int | None = None,
        curiosity: kit.CuriosityMethod = None,
        augmentation: Any = None,
    ) -> None:
        self.vf_coef, self.microbatch_size, self.augmentation = vf_coef, microbatch_size, augmentation
        self.policy = (
            SdePolicy(spec, network, sde_sample_freq) if use_sde else kit.ActorCritic(spec, network, recurrent=True)
        )
        self.optimizer = kit.Adam(self.policy, epsilon=1e-5, max_grad_norm=max_grad_norm)
        self.curiosity = kit.Curiosity.of(curiosity, spec)

    def update(self, batch: Batch, minibatches: tf.Tensor, now: Coefficients) -> kit.Metrics:
        gradient_of = self.gradient if self.microbatch_size is None else self.gradient_in_pieces
        return take_steps(self.optimizer, lambda x: gradient_of(x, self.advantages(x), now), batch, minibatches, now)

    def advantages(self, batch: Batch) -> tf.Tensor:
        return kit.standardize(batch.returns - batch.old_values)

    def loss(self, batch: Batch, advantages: tf.Tensor, now: Coefficients) -> tuple[tf.Tensor, kit.Metrics]:
        pd, values = self.policy(batch.obs, batch.states, batch.starts, batch.mask)
        terms = loss_terms(pd, values, batch, advantages, now)
        of_policy = terms["loss/policy_loss"] - now.ent_coef * terms["loss/policy_entropy"]
        loss = now.policy_weight * of_policy + self.vf_coef * terms["loss/value_loss"]
        if batch.noise is not None:
            changed = self.policy(self.augmentation(batch.obs, batch.noise), batch.states, batch.starts, batch.mask)
            terms["loss/consistency_loss"] = consistency_loss((pd, values), changed, self.policy.spec.action_space)
            loss += now.policy_weight * terms["loss/consistency_loss"]
        return loss, terms

    def gradient(self, batch: Batch, advantages: tf.Tensor, now: Coefficients) -> tuple[tf.Tensor, kit.Metrics]:
        """The gradient and the metrics, both averaged over ranks."""
        with tf.GradientTape() as tape:
            loss, metrics = self.loss(batch, advantages, now)
        (gradient,), metrics = self.optimizer.mean_over_ranks.with_metrics(
            [self.optimizer.gradient(tape, loss)], metrics
        )
        return gradient, metrics

    def gradient_in_pieces(self, batch: Batch, advantages: tf.Tensor, now: Coefficients) -> tuple[Any, kit.Metrics]:
        """The mean of the microbatches' clipped gradients."""
        size = advantages.shape[0]
        length, count = 1 if batch.states is None else size // batch.states.shape[0], size // self.microbatch_size
        pieces = tf.transpose(tf.reshape(tf.range(size), (length, count, -1)), (1, 0, 2))

        def of_piece(index: tf.Tensor) -> kit.Metrics:
            rows = tf.gather(pieces, index)
            gradient, metrics = self.gradient(batch.take(rows), tf.gather(advantages, tf.reshape(rows, [-1])), now)
            return metrics | {"gradient": kit.clip_norm(gradient, self.optimizer.max_grad_norm)}

        means = kit.repeat(of_piece, count)
        return means.pop("gradient"), means
