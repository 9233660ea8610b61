"""R2D2: Q-learning with an LSTM, on a prioritised replay of sequences."""

from .r2d2 import learn

__all__ = ["learn"]
