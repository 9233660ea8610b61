"""The cloning losses, and the gradient step that makes PPO1's policy act like demonstrations."""

from typing import Any, NamedTuple

from gymnasium import spaces

from baselines import kit
from baselines.kit import tf
from baselines.ppo1.policy import Policy


def cloning_loss(pd: Any, actions: tf.Tensor, noise: tf.Tensor | None, peer_coef: float) -> tf.Tensor:
    """logp, or with `noise` the mse of a sampled action, so that the policy's deviation shrinks too.

    The peer term (Wang et al., 2021) pairs each state with another's action. The rows are drawn independently, so the
    previous row's action is as good as a shuffled one.
    """

    def loss_for(targets: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(pd.neglogp(targets) if noise is None else tf.square(pd.mean + pd.std * noise - targets))

    return loss_for(actions) - (peer_coef * loss_for(tf.roll(actions, 1, axis=0)) if peer_coef else 0)


def rcal_penalty(logits: tf.Tensor, actions: tf.Tensor, next_logits: tf.Tensor, discounts: tf.Tensor) -> tf.Tensor:
    """The mean size of the rewards that the logits imply if they are read as Q-values (Piot et al., 2014)."""
    chosen = tf.reduce_sum(logits * tf.one_hot(actions, logits.shape[-1]), axis=-1)
    return tf.reduce_mean(tf.abs(chosen - discounts * tf.reduce_max(next_logits, axis=-1)))


class Batch(NamedTuple):
    obs: Any
    samples: Any
    noise: Any = None
    """For the mse loss."""
    next_obs: Any = None
    """This and `discounts` are for RCAL."""
    discounts: Any = None


class Agent:
    """A policy, whose values stay untrained and are there so that other algorithms can start from it.

    `learn` describes the settings. A ready `policy` takes the place of `network`.
    """

    shaping = ("gaussian_fixed_var",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        loss: str | None = None,
        peer_coef: float = 0.0,
        rcal_coef: float = 0.0,
        gamma: float = 0.99,
        bootstrap_time_limits: bool = True,
        adam_epsilon: float = 1e-5,
        gaussian_fixed_var: bool = True,
        policy: Policy | None = None,
    ) -> None:
        space = spec.action_space
        if loss == "mse" and not isinstance(space, spaces.Box):
            raise kit.UsageError(f"The mse loss needs Box actions, and this env has {space}. Set loss to logp.")
        if rcal_coef and not isinstance(space, spaces.Discrete):
            raise kit.UsageError(f"RCAL needs Discrete actions, and this env has {space}. Leave out rcal_coef.")
        self.is_mse, self.peer_coef = loss != "logp" and isinstance(space, spaces.Box), peer_coef
        self.rcal_coef, self.gamma, self.bootstrap_time_limits = rcal_coef, gamma, bootstrap_time_limits
        self.policy = policy or Policy(spec, network, gaussian_fixed_var)
        self.optimizer = kit.Adam(self.policy.policy_network, self.policy.policy_head, epsilon=adam_epsilon)

    def loss(self, batch: Batch, training: bool = False) -> tf.Tensor:
        policy = self.policy
        next_logits = policy.forward(batch.next_obs) if self.rcal_coef else None
        features = policy.policy_network(policy.standardize(tf.cast(batch.obs, tf.float32)), training=training)
        outputs = policy.policy_head.head(features)
        loss = cloning_loss(policy.policy_head.from_outputs(outputs), batch.samples, batch.noise, self.peer_coef)
        if self.rcal_coef:
            loss += self.rcal_coef * rcal_penalty(outputs, batch.samples, next_logits, batch.discounts)
        return loss

    def update(self, batch: Batch, lr: tf.Tensor) -> kit.Metrics:
        with tf.GradientTape() as tape:
            loss = self.loss(batch, training=True)
        return self.optimizer.minimize(tape, loss, lr, {"loss": loss})
