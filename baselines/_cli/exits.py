"""A failure that isn't ours ends a command with one message and no traceback, however many ranks meet it."""

import contextlib
import errno
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from baselines._errors import NonFiniteError, UsageError
from baselines._mpi.launcher import abort, launcher_rank, world

_SECONDS_FOR_OTHER_RANKS = 5
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def exiting_on_bad_input() -> Iterator[None]:
    """Status 2 for bad input, 1 for a run that can't go on, and 128 plus its number for a signal."""
    ranks = None
    try:
        # A communicator of its own, so that waiting here can't be mistaken for one of training's collectives.
        ranks = world().Dup() if world() is not None else None
        yield
    except UsageError as error:
        _exit(ranks, 2, str(error))
    except NonFiniteError as error:
        _exit(ranks, 1, str(error))
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        _exit(ranks, 1, f"{error}. Earlier files are intact: free some space, and go on with --resume.")
    except KeyboardInterrupt:
        _exit(ranks, 128 + signal.SIGINT, None)
    except SystemExit as request:
        if isinstance(request.code, int) and request.code:
            _exit(ranks, request.code, None)
        raise


def _exit(ranks: Any, status: int, message: str | None) -> NoReturn:
    is_alone = ranks is not None and not _all_arrive(ranks.Ibarrier())
    if message and (is_alone or launcher_rank() == 0):
        print(f"error{f' on rank {launcher_rank()}' * is_alone}: {message}", file=sys.stderr, flush=True)
    if is_alone:
        abort(status)
    raise SystemExit(status) from None


def _all_arrive(barrier: Any) -> bool:
    deadline = time.monotonic() + _SECONDS_FOR_OTHER_RANKS
    while not barrier.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
