"""Held TensorFlow 1's placeholders for observations. Each of its names says what replaces it."""

from baselines._gone import explain_gone

__all__: list[str] = []

_GONE = {
    "observation_placeholder": "Pass arrays to the model, or start a Keras model with keras.Input(space.shape).",
    "observation_input": "Write the network as a function of observations, which learn(network=...) encodes for it.",
    "encode_observation": "A network gets encoded observations. Elsewhere, use gymnasium.spaces.flatten(space, obs).",
}
__getattr__ = explain_gone(__name__, _GONE)
