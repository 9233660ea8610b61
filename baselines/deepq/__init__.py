"""Deep Q-networks."""

import gymnasium

from baselines.common.atari_wrappers import wrap_deepmind

from . import models
from .deepq import learn, load_act
from .replay_buffer import PrioritizedReplayBuffer, ReplayBuffer

__all__ = ["PrioritizedReplayBuffer", "ReplayBuffer", "learn", "load_act", "models", "wrap_atari_dqn"]


def wrap_atari_dqn(env: gymnasium.Env) -> gymnasium.Env:
    """`wrap_deepmind` with four stacked frames. Put a `Monitor` inside it, so that scores are those of whole games."""
    return wrap_deepmind(env, frame_stack=True)
