"""Parts that the algorithms share. Importing this package doesn't import TensorFlow."""

from baselines.common.console_util import (
    ccap,
    colorize,
    fmt_item,
    fmt_row,
    get_git_commit,
    get_git_commit_message,
    print_cmd,
    timed,
)
from baselines.common.dataset import Dataset
from baselines.common.math_util import (
    discount,
    discount_with_boundaries,
    explained_variance,
    explained_variance_2d,
    flatten_arrays,
    ncc,
    unflatten_vector,
)
from baselines.common.misc_util import (
    EzPickle,
    RunningAvg,
    boolean_flag,
    get_wrapper_by_name,
    pickle_load,
    pretty_eta,
    relatively_safe_pickle_dump,
    set_global_seeds,
    zipsame,
)

__all__ = [
    "Dataset",
    "EzPickle",
    "RunningAvg",
    "boolean_flag",
    "ccap",
    "colorize",
    "discount",
    "discount_with_boundaries",
    "explained_variance",
    "explained_variance_2d",
    "flatten_arrays",
    "fmt_item",
    "fmt_row",
    "get_git_commit",
    "get_git_commit_message",
    "get_wrapper_by_name",
    "ncc",
    "pickle_load",
    "pretty_eta",
    "print_cmd",
    "relatively_safe_pickle_dump",
    "set_global_seeds",
    "timed",
    "unflatten_vector",
    "zipsame",
]
