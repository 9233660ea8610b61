"""PPO1's loss, and its gradient steps on a batch."""

from typing import Any

from baselines import kit
from baselines.kit import tf

from .policy import Policy


def loss_terms(
    pd: Any, values: tf.Tensor, old: Any, batch: kit.AdvantageBatch, clip_range: Any, entcoeff: float
) -> kit.Metrics:
    """The loss is the sum of the first three. That of the values is not clipped, and has no factor of a half."""
    ratio = tf.exp(old.neglogp(batch.samples) - pd.neglogp(batch.samples))
    entropy = tf.reduce_mean(pd.entropy())
    return {
        "loss_pol_surr": kit.clipped_surrogate(ratio, batch.advantages, clip_range),
        "loss_pol_entpen": -entcoeff * entropy,
        "loss_vf_loss": tf.reduce_mean(tf.square(values - batch.returns)),
        "loss_kl": tf.reduce_mean(old.kl(pd)),
        "loss_ent": entropy,
    }


class Agent:
    """A `Policy` with one optimiser. A ready `policy` takes the place of `network`."""

    shaping = ("gaussian_fixed_var",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        entcoeff: float = 0.0,
        adam_epsilon: float = 1e-5,
        gaussian_fixed_var: bool = True,
        policy: Policy | None = None,
    ) -> None:
        self.entcoeff = entcoeff
        self.policy = policy or Policy(spec, network, gaussian_fixed_var)
        self.optimizer = kit.Adam(self.policy, epsilon=adam_epsilon)

    def update(
        self, batch: kit.AdvantageBatch, minibatches: tf.Tensor, lr: Any, clip_range: Any, policy_weight: Any = 1.0
    ) -> kit.Metrics:
        """A gradient step for each row of `minibatches`. The metrics are those of the whole batch after the last."""
        batch = batch._replace(advantages=kit.standardize(batch.advantages))
        # The old policy is read here, not in the rollout, because the observations' statistics have since moved.
        old_parameters, pd_from = self.policy.distribution(batch.obs).flatparam(), self.policy.policy_head.pdfromflat

        def take_step(index: tf.Tensor) -> kit.Metrics:
            rows = tf.gather(minibatches, index)
            minibatch, old = batch.take(rows), pd_from(tf.gather(old_parameters, rows))
            with tf.GradientTape() as tape:
                terms = loss_terms(*self.policy(minibatch.obs), old, minibatch, clip_range, self.entcoeff)
                loss = policy_weight * (terms["loss_pol_surr"] + terms["loss_pol_entpen"]) + terms["loss_vf_loss"]
            return self.optimizer.minimize(tape, loss, lr)

        kit.repeat(take_step, minibatches.shape[0])
        pd, values = self.policy(batch.obs, training=False)
        terms = loss_terms(pd, values, pd_from(old_parameters), batch, clip_range, self.entcoeff)
        return self.optimizer.mean_over_ranks.with_metrics([], terms)[1]
