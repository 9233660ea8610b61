"""An encoder, the method that trains it, and their gradient step."""

from typing import Any

from baselines import kit
from baselines.kit import tf

from .methods import METHODS, settings_of
from .windows import Windows


class Agent:
    """It has no policy. `encoder` is what an RL run takes over, and `settings` are those of the method."""

    shaping = ("method",)
    kept = ("method", "steps_ahead", "sequence_length", "latent_size", "hidden_size", "cell_size")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        method: str = "atc",
        max_grad_norm: float | None = 10.0,
        **settings: Any,
    ) -> None:
        for name in settings.keys() - settings_of(method).keys():
            raise kit.UsageError(f"{method} has no setting {name}. Use the release that trained the model.")
        self.encoder = kit.convolutions_of(network.torso(spec))
        self.method = METHODS[method](self.encoder, spec, **settings)
        self.optimizer = kit.Adam(self.encoder, self.method, max_grad_norm=max_grad_norm, decays_biases=False)

    def update(self, windows: Windows, noise: Any, lr: tf.Tensor) -> kit.Metrics:
        with tf.GradientTape() as tape:
            loss, metrics = self.method.loss(windows, noise)
        metrics = self.optimizer.minimize(tape, loss, lr, {"loss": loss} | metrics)
        self.method.update_target()
        return metrics

    def validate(self, windows: Windows, noise: Any) -> kit.Metrics:
        loss, metrics = self.method.loss(windows, noise, training=False)
        return {"loss": loss} | metrics
