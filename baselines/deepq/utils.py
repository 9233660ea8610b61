"""Held TensorFlow 1's placeholder for observations. Its name says what replaces it."""

from baselines._gone import explain_gone

__all__: list[str] = []

_GONE = {"ObservationInput": "deepq.learn encodes observations itself. Start a Keras model with keras.Input(shape)."}
__getattr__ = explain_gone(__name__, _GONE)
