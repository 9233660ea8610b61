"""A2C's loss, and a natural gradient step on it."""

from baselines import kit
from baselines.a2c.agent import Batch, actor_critic_loss
from baselines.kit import tf

from .fisher import Fisher
from .kfac import Kfac, Phase
from .taps import tapped


class Agent:
    """An actor-critic. It doesn't hold its optimiser, whose size goes with the square of the layers' widths."""

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        ent_coef: float,
        vf_coef: float,
        vf_fisher_coef: float,
        max_grad_norm: float | None,
        kfac_clip: float | None,
    ) -> None:
        self.ent_coef, self.vf_coef, self.vf_fisher_coef = ent_coef, vf_coef, vf_fisher_coef
        self.max_grad_norm, self.kfac_clip = max_grad_norm, kfac_clip
        self.policy, self.mean_over_ranks = kit.ActorCritic(spec, network), kit.mean_over_ranks()

    def make_optimizer(self, starts_cold: bool) -> Kfac:
        """The steps of a cold start are large enough to ruin a trained policy."""
        return Kfac(self.policy, Fisher(self.policy), self.kfac_clip, self.max_grad_norm, starts_cold)

    def update(self, kfac: Kfac, batch: Batch, value_noise: tf.Tensor, lr: tf.Tensor, phase: Phase) -> kit.Metrics:
        """`value_noise` has a standard normal number for each row."""
        with tf.GradientTape(persistent=True) as tape, tapped(kfac.fisher.layers) as uses:
            pd, values = self.policy(batch.obs)
            loss, terms = actor_critic_loss(pd, values, batch, self.ent_coef, self.vf_coef)
        estimates = kfac.fisher.estimate(tape, uses, pd, values, batch.samples, value_noise, self.vf_fisher_coef)
        own = [kfac.descent.gradient(tape, loss), *(tf.reshape(estimate, [-1]) for estimate in estimates)]
        (gradient, *estimates), metrics = self.mean_over_ranks.with_metrics(own, terms)
        kfac.apply(gradient, estimates, lr, phase)
        return metrics
