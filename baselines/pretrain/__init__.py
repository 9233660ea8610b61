"""Unsupervised pre-training of an image encoder, and its losses for use beside any other algorithm."""

from .methods import METHODS, Method, settings_of
from .pretrain import learn
from .windows import Windows, window_starts

__all__ = ["METHODS", "Method", "Windows", "learn", "settings_of", "window_starts"]
