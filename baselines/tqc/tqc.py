"""Truncated quantile critics (Kuznetsov et al., 2020, arXiv:2005.04269). The loop and its options are SAC's."""

from baselines import kit, sac

from . import defaults
from .agent import Agent

learn = kit.variant("tqc", sac.learn, Agent, presets=defaults)
