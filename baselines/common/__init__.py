"""Parts that the algorithms share. Importing this package doesn't import TensorFlow."""

from baselines.common.math_util import explained_variance
from baselines.common.misc_util import set_global_seeds

__all__ = ["explained_variance", "set_global_seeds"]
