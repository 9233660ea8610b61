"""Control by a given cost, through Gaussian processes of the env's dynamics."""

from .gp_control import learn

__all__ = ["learn"]
