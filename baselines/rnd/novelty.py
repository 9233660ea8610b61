"""How new an observation is: the error of a predictor that learns to copy a frozen random network."""

from baselines import kit
from baselines.kit import tf

TARGET_LAYERS, PREDICTOR_LAYERS = 2, 3


class Distillation(kit.Novelty):
    """Its one column is the observations."""

    def __init__(self, spec: kit.EnvSpec, width: int) -> None:
        super().__init__(spec, width)
        self.target, self.predictor = self.network(TARGET_LAYERS), self.network(PREDICTOR_LAYERS)
        self.prepare([self.target], [self.predictor], [self.obs_column])

    def error(self, *columns: tf.Tensor) -> tf.Tensor:
        standard = self.standard(*columns)
        return tf.reduce_mean(tf.square(self.predictor(standard) - tf.stop_gradient(self.target(standard))), axis=1)

    def loss(self, seed: tf.Tensor, *columns: tf.Tensor) -> tuple[tf.Tensor, kit.Metrics]:
        loss = tf.reduce_mean(self.error(*columns))
        return loss, {"loss/predictor_loss": loss}
