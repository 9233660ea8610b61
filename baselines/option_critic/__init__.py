"""Option-critic, with interest functions and a deliberation cost."""

from .option_critic import learn

__all__ = ["learn"]
