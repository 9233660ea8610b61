"""Deep Q-networks. The replay buffers and `wrap_atari_dqn` work without TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from baselines.deepq.replay_buffer import PrioritizedReplayBuffer, ReplayBuffer

if TYPE_CHECKING:
    import gymnasium

    from baselines.deepq import models
    from baselines.deepq.deepq import learn, load_act

__all__ = ["PrioritizedReplayBuffer", "ReplayBuffer", "learn", "load_act", "models", "wrap_atari_dqn"]


def wrap_atari_dqn(env: "gymnasium.Env") -> "gymnasium.Env":
    """`wrap_deepmind` with four stacked frames. Put a `Monitor` inside it, so that scores are those of whole games."""
    from baselines.common.atari_wrappers import wrap_deepmind

    return wrap_deepmind(env, frame_stack=True)


def __getattr__(name: str) -> Any:
    """What needs TensorFlow is imported on first use."""
    if name in ("models", "deepq"):
        return import_module(f"{__name__}.{name}")
    if name in ("learn", "load_act"):
        return getattr(import_module(f"{__name__}.deepq"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
