"""PPO with an exploration bonus from random network distillation."""

from .rnd import learn

__all__ = ["learn"]
