"""PPO2 with an added loss. Train it with `baselines train --alg=smooth_ppo:smooth_ppo --env=Pendulum-v1`."""

from typing import Any

from baselines import kit, ppo2
from baselines.kit import tf
from baselines.ppo2.agent import Agent, Batch, Coefficients


class SmoothAgent(Agent):
    """PPO2's agent, which is asked to act alike on observations that differ only a little.

    Args:
        smoothness: Weight of the KL divergence between the actions for an observation and for a shrunken one.
    """

    def __init__(
        self, spec: kit.EnvSpec, network: kit.Network, smoothness: kit.NonNegative = 1.0, **settings: Any
    ) -> None:
        super().__init__(spec, network, **settings)
        self.smoothness = smoothness

    def loss(self, batch: Batch, advantages: tf.Tensor, now: Coefficients) -> tuple[tf.Tensor, kit.Metrics]:
        loss, metrics = super().loss(batch, advantages, now)
        obs = tf.cast(batch.obs, tf.float32)
        roughness = tf.reduce_mean(self.policy.distribution(obs).kl(self.policy.distribution(0.9 * obs)))
        return loss + self.smoothness * roughness, metrics | {"loss/roughness": roughness}


learn = kit.variant("smooth_ppo", ppo2.learn, SmoothAgent)
