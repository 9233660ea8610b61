"""Generative adversarial imitation learning."""

from baselines.gail.gail import learn

__all__ = ["learn"]
