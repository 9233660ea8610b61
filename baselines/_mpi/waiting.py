"""Waiting without a core. MPI's blocking calls spin, so these ask and sleep in turn."""

import time
from collections.abc import Callable

_SHORTEST_PAUSE, LONGEST_PAUSE = 1e-4, 0.02
_SHARE_OF_WAIT = 0.2


def wait_until(is_done: Callable[[], object], longest_pause: Callable[[], float] = lambda: LONGEST_PAUSE) -> None:
    """The pauses grow with the wait, which they lengthen by a tenth on average."""
    start = time.monotonic()
    while not is_done():
        time.sleep(min(max(_SHORTEST_PAUSE, _SHARE_OF_WAIT * (time.monotonic() - start)), longest_pause()))
