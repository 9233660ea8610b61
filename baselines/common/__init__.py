"""Parts that the algorithms share. Importing this package doesn't import TensorFlow."""

from baselines.common import console_util, math_util, misc_util
from baselines.common.console_util import *  # noqa: F403
from baselines.common.dataset import Dataset
from baselines.common.math_util import *  # noqa: F403
from baselines.common.misc_util import *  # noqa: F403

__all__ = ["Dataset"]
__all__ += console_util.__all__
__all__ += math_util.__all__
__all__ += misc_util.__all__
