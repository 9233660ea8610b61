"""Spatiotemporal deep InfoMax (Anand et al., 2019), with ATC's predictors and Polyak target."""

from typing import Any

from baselines import kit
from baselines.kit import keras, tf

from ..windows import Windows
from .layers import Target, nce, projection, residual_predictor
from .method import Method


class StDim(Method):
    """At each cell of the second convolution's map, pick the same cell `steps_ahead` later out of the batch.

    It is picked once by the whole image's latent, and once by the cell itself.
    """

    batch_size = 64
    target: Target

    def __init__(
        self,
        encoder: Any,
        spec: kit.EnvSpec,
        steps_ahead: int = 3,
        latent_size: int = 256,
        hidden_size: int = 512,
        tau: float = 0.01,
    ) -> None:
        super().__init__(encoder, spec)
        obs, local, last = _with_second_map(encoder)
        self._local, self._both = keras.Model(obs, local), keras.Model(obs, [local, last])
        self.window, channels = steps_ahead + 1, local.shape[-1]
        self.projection = projection(encoder, latent_size)
        self.global_predictor = residual_predictor([latent_size], hidden_size, channels)
        self.local_predictor = residual_predictor(local.shape[1:], hidden_size, channels)
        self.target = Target(self._local, tau=tau)

    def loss(self, windows: Windows, noise: Any, training: bool = True) -> tuple[tf.Tensor, kit.Metrics]:
        partners = self.target(self._local, tf.cast(windows.obs[:, -1], tf.float32))
        cells, maps = self._both(tf.cast(windows.obs[:, 0], tf.float32), training=training)
        from_latent = tf.einsum("ac,bhwc->hwab", self.global_predictor(self.projection(maps)), partners)
        from_cell = tf.einsum("ahwc,bhwc->hwab", self.local_predictor(cells), partners)
        (global_loss, _), (local_loss, cell_accuracy) = nce(from_latent), nce(from_cell)
        # Most cells of most images are background, so the accuracy that tells is that of all cells together.
        _, accuracy = nce(tf.reduce_sum(from_latent + from_cell, (0, 1)))
        metrics = {"global_loss": global_loss, "local_loss": local_loss, "cell_accuracy": cell_accuracy}
        return global_loss + local_loss, metrics | {"accuracy": accuracy}


def _with_second_map(encoder: Any) -> tuple[Any, Any, Any]:
    """The encoder's input, what its third convolution reads, and its output. With no third, the last two are one."""
    depths: dict[int, int] = {}
    found: dict[int, Any] = {}

    def call(layer: Any, *arguments: Any, **keywords: Any) -> Any:
        inputs = [x for x in tf.nest.flatten(arguments) if isinstance(x, keras.KerasTensor)]
        depth, outputs = max((depths.get(id(x), 0) for x in inputs), default=0), layer(*arguments, **keywords)
        is_convolution = "Conv2D" in type(layer).__name__
        if is_convolution and depth == 2:
            found[id(inputs[0])] = inputs[0]
        depths.update({id(x): depth + is_convolution for x in tf.nest.flatten(outputs)})
        return outputs

    same = keras.models.clone_model(encoder, clone_function=lambda layer: layer, call_function=call)
    maps = list(found.values()) or same.outputs
    maps = [x for x in maps if x.shape[:-1] == maps[0].shape[:-1]]  # one for each image
    return same.inputs[0], keras.ops.concatenate(maps, -1) if maps[1:] else maps[0], same.outputs[0]
