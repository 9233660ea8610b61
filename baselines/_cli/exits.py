"""Bad input ends a command with one message and status 2, however many ranks meet it."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

from baselines._errors import UsageError
from baselines._mpi.launcher import abort, launcher_rank, world

_SECONDS_FOR_OTHER_RANKS = 5


@contextlib.contextmanager
def exiting_on_bad_input() -> Iterator[None]:
    failed_ranks = None
    try:
        # A communicator of its own, so that waiting here can't be mistaken for one of training's collectives.
        failed_ranks = world().Dup() if world() is not None else None
        yield
    except UsageError as error:
        all_failed = failed_ranks is None or _all_arrive(failed_ranks.Ibarrier())
        if not all_failed:
            print(f"error on rank {launcher_rank()}: {error}", file=sys.stderr)
            abort(2)
        if launcher_rank() == 0:
            print(f"error: {error}", file=sys.stderr, flush=True)
        raise SystemExit(2) from None
    except SystemExit as request:
        if request.code and failed_ranks is not None:
            abort(request.code if isinstance(request.code, int) else 1)
        raise


def _all_arrive(barrier: Any) -> bool:
    deadline = time.monotonic() + _SECONDS_FOR_OTHER_RANKS
    while not barrier.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
