"""PPO for minibatches that don't fit in memory at once."""

from typing import Any

from baselines.ppo2.model import Model

__all__ = ["MicrobatchedModel"]


class MicrobatchedModel(Model):
    """A `Model` that must be given `microbatch_size`. Each piece's gradient is clipped, then all are averaged.

    Pass `model_fn=functools.partial(MicrobatchedModel, microbatch_size=64)`, or just `microbatch_size=64`.
    """

    def __init__(self, *, microbatch_size: int, **model_arguments: Any) -> None:
        super().__init__(microbatch_size=microbatch_size, **model_arguments)
