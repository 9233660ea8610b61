"""PPO with an exploration bonus from random network distillation."""

from baselines.rnd.rnd import learn

__all__ = ["learn"]
