"""An autoregressive image model with sparse attention and distribution augmentation."""

from .distaug import learn

__all__ = ["learn"]
