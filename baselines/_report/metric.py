"""What a report compares runs by, and which way is better."""

from typing import NamedTuple

from baselines._logs.tables import PROGRESS_KEYS

_GOOD = ("return", "success_rate", "eval_success_rate")
# Only keys whose meaning we know. A user's own "cost" may be logged as a negative number.
_HIGHER_IS_BETTER = {name.lower() for key in _GOOD for name in (key, *PROGRESS_KEYS[key])}
_HIGHER_IS_BETTER |= {"eval_eprewmean", "eptruerewmean", "test/return", "eval/return", "eval/mean_reward"}


class Metric(NamedTuple):
    key: str | None = None
    """Of the progress files. None stands for the return."""
    better: str | None = "higher"
    """Or lower. None if nobody has said, and then no method is called better."""

    @property
    def sign(self) -> int:
        return -1 if self.better == "lower" else 1


def metric_of(key: str | None, better: str | None) -> Metric:
    return Metric(key, better or ("higher" if key is None or key.lower() in _HIGHER_IS_BETTER else None))
