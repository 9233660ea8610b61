"""A Q-network: a torso, and one stream of dense layers or the two of Wang et al. (2016, arXiv:1511.06581)."""

from collections.abc import Sequence
from typing import Any

from baselines._tensor.backend import keras


class QNetwork:
    """`torso` is a Keras model that gives flat features. The action stream alone decides which action is best."""

    def __init__(self, torso: Any, num_actions: int, hiddens: Sequence[int], dueling: bool, layer_norm: bool) -> None:
        width = torso.output_shape[-1]
        self.torso, self.action_stream = torso, _stream(width, hiddens, num_actions, layer_norm)
        self.state_stream = _stream(width, hiddens, 1, layer_norm) if dueling else None
        self.parts = {"torso": torso, "action_value": self.action_stream}
        if dueling:
            self.parts["state_value"] = self.state_stream

    def __call__(self, inputs: Any) -> Any:
        """[row, action], for a tensor or a `keras.Input`."""
        features = self.torso(keras.ops.cast(inputs, "float32"))
        scores = self.action_stream(features)
        if self.state_stream is None:
            return scores
        return self.state_stream(features) + scores - keras.ops.mean(scores, axis=1, keepdims=True)

    @property
    def weights(self) -> list[Any]:
        return [weight for part in self.parts.values() for weight in part.weights]


def _stream(width: int, hiddens: Sequence[int], outputs: int, layer_norm: bool) -> Any:
    layers = [keras.Input((width,))]
    for units in hiddens:
        layers.append(keras.layers.Dense(units))
        if layer_norm:
            layers.append(keras.layers.LayerNormalization(epsilon=1e-12))
        layers.append(keras.layers.Activation("relu"))
    return keras.Sequential([*layers, keras.layers.Dense(outputs)])
