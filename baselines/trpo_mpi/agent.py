"""TRPO's step of the policy, and the fit of its values."""

from typing import Any, NamedTuple

from baselines import kit
from baselines.kit import tf

from .trust_region import backtrack, conjugate_gradient, hessian_product

FISHER_STRIDE = 5
KL_MARGIN = 1.5
ZERO_GRADIENT = 1e-8


class Gains(NamedTuple):
    """The objective, and what else is logged of a policy."""

    optimgain: Any
    """surrgain + entloss, less the penalties of the network's layers."""
    meankl: Any
    entloss: Any
    surrgain: Any
    entropy: Any


class Agent:
    """A policy with a value network of its own, which Adam trains. A ready `policy` takes the place of `network`."""

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        max_kl: float,
        cg_iters: int,
        cg_damping: float,
        ent_coef: float,
        vf_stepsize: float,
        vf_iters: int,
        vf_batch_size: int = 64,
        policy: kit.ActorCritic | None = None,
    ) -> None:
        self.max_kl, self.cg_iters, self.cg_damping, self.ent_coef = max_kl, cg_iters, cg_damping, ent_coef
        self.vf_stepsize, self.vf_iters, self.vf_batch_size = vf_stepsize, vf_iters, vf_batch_size
        self.policy = policy or kit.ActorCritic(spec, network, value_network="copy")
        self.optimizer = kit.Adam(self.policy.value_network, self.policy.value_head)
        self.mean_over_ranks = kit.mean_over_ranks()
        if set(map(id, self.policy_variables)) & set(map(id, self.optimizer.variables)):
            raise kit.UsageError(
                "Fitting the values would move the policy out of its trust region, because the two share weights. "
                "Set value_network to copy, or to a network of its own."
            )

    @property
    def policy_variables(self) -> list[tf.Variable]:
        return kit.variables_of(self.policy.policy_network, self.policy.policy_head)

    def update(self, batch: kit.AdvantageBatch, minibatches: tf.Tensor, may_move: Any = True) -> kit.Metrics:
        """A policy step and a value fit. The metrics are the `Gains` of the policy that is kept, and vf_loss."""
        return self.step_policy(batch, may_move)._asdict() | self.fit_values(batch, minibatches)

    def step_policy(self, batch: kit.AdvantageBatch, may_move: Any) -> Gains:
        """Along the natural gradient, as far as the trust region allows."""
        kit.constrain(self.policy.policy_network)  # or else no step from the initial weights would be short enough
        start, batch = kit.flatten(self.policy_variables), batch._replace(advantages=kit.standardize(batch.advantages))
        with tf.GradientTape() as tape:
            pd = self.policy.distribution(batch.obs)
            old = self.frozen(pd)
            gains = self.gains(pd, old, batch)
        gradient = kit.flat_gradient(tape, gains.optimgain, self.policy_variables)
        gradient, before = self.mean_over_ranks(gradient, tf.stack(gains))

        few_obs = batch.obs[::FISHER_STRIDE]
        direction, curvature = conjugate_gradient(lambda v: self.fisher_product(few_obs, v), gradient, self.cg_iters)
        full_step = direction * tf.sqrt(2 * self.max_kl / curvature)

        def attempt(fraction: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            self.assign(start + fraction * full_step)
            (after,) = self.mean_over_ranks(tf.stack(self.gains(self.policy.distribution(batch.obs), old, batch)))
            new = Gains(*tf.unstack(after))
            is_safe = tf.reduce_all(tf.math.is_finite(after)) & (new.meankl <= KL_MARGIN * self.max_kl)
            return is_safe & (new.optimgain >= Gains(*tf.unstack(before)).optimgain), after

        has_direction = may_move & (tf.reduce_max(tf.abs(gradient)) > ZERO_GRADIENT) & (curvature > 0)
        fraction, kept = backtrack(attempt, before, has_direction)
        self.assign(tf.where(fraction > 0, start + fraction * full_step, start))  # 0 times NaN would be NaN
        return Gains(*tf.unstack(kept))

    def gains(self, pd: Any, old: Any, batch: kit.AdvantageBatch) -> Gains:
        surrogate = tf.reduce_mean(tf.exp(old.neglogp(batch.samples) - pd.neglogp(batch.samples)) * batch.advantages)
        entropy = tf.reduce_mean(pd.entropy())
        bonus = self.ent_coef * entropy
        objective = surrogate + bonus - sum(kit.penalties(self.policy.policy_network))
        return Gains(objective, tf.reduce_mean(old.kl(pd)), bonus, surrogate, entropy)

    def fisher_product(self, obs: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
        """The damped Fisher matrix times `vector`. That matrix is the Hessian of the KL from the present policy."""

        def mean_kl() -> tf.Tensor:
            pd = self.policy.distribution(obs)
            return tf.reduce_mean(self.frozen(pd).kl(pd))

        (product,) = self.mean_over_ranks(hessian_product(mean_kl, self.policy_variables, vector))
        return product + self.cg_damping * vector

    def fit_values(self, batch: kit.AdvantageBatch, minibatches: tf.Tensor) -> kit.Metrics:
        """A gradient step for each row of `minibatches`."""

        def take_step(index: tf.Tensor) -> kit.Metrics:
            minibatch = batch.take(tf.gather(minibatches, index))
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(self.policy(minibatch.obs)[1] - minibatch.returns))
            return self.optimizer.minimize(tape, loss, self.vf_stepsize, {"vf_loss": loss})

        return kit.repeat(take_step, minibatches.shape[0])

    def frozen(self, pd: Any) -> Any:
        return self.policy.policy_head.pdfromflat(tf.stop_gradient(pd.flatparam()))

    def assign(self, flat: tf.Tensor) -> None:
        for variable, value in zip(self.policy_variables, kit.unflatten(flat, self.policy_variables), strict=True):
            variable.assign(value)
        kit.constrain(self.policy.policy_network)
