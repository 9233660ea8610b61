"""A failure that isn't ours ends a command with one message and no traceback, however many ranks meet it."""

import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from baselines._errors import ActorError, NonFiniteError, RanksDivergedError, UsageError, is_disk_full
from baselines._mpi.launcher import abort, launcher_rank, survey_host, world
from baselines._stop_signals import CLOSED_PIPE

_SECONDS_FOR_OTHER_RANKS, _SECONDS_FOR_A_LEARNER = 5, 120


@contextlib.contextmanager
def exiting_on_bad_input() -> Iterator[None]:
    """Status 2 for bad input, 1 for a run that can't go on, and 128 plus its number for a signal."""
    ranks = None
    try:
        # A communicator of its own, so that waiting here can't be mistaken for one of training's collectives.
        ranks = world().Dup() if world() is not None else None
        survey_host(ranks)
        yield
    except UsageError as error:
        _exit(ranks, 2, _with_notes(str(error), error))
    except (ActorError, NonFiniteError, RanksDivergedError) as error:
        _exit(ranks, 1, _with_notes(str(error), error))
    except OSError as error:
        if is_disk_full(error):
            _exit(ranks, 1, _with_notes(f"{error}. Earlier files are intact. Free some space to go on.", error))
        if isinstance(error, BrokenPipeError) and _is_output_closed():
            notes = getattr(error, "__notes__", None)
            _exit(ranks, 128 + CLOSED_PIPE, notes and _with_notes("The output was closed.", error))
        raise
    except KeyboardInterrupt:
        _exit(ranks, 128 + signal.SIGINT, None)
    except SystemExit as request:
        if isinstance(request.code, int) and request.code:
            _exit(ranks, request.code, None)
        raise


def _with_notes(message: str, error: BaseException) -> str:
    """A run notes on its error where it has saved the model."""
    return "\n".join([message, *getattr(error, "__notes__", ())])


def _is_output_closed() -> bool:
    """As against a broken connection of the env's, which needs its traceback."""
    poller = select.poll()
    poller.register(1, select.POLLERR)
    return bool(poller.poll(0))


def _exit(ranks: Any, status: int, message: str | None) -> NoReturn:
    is_echo = getattr(sys.exception(), "is_echo", False)  # the learner has the message, and mustn't be cut short
    seconds = _SECONDS_FOR_A_LEARNER if is_echo else _SECONDS_FOR_OTHER_RANKS
    is_alone = ranks is not None and not _all_arrive(ranks.Ibarrier(), seconds)
    if message and (is_alone or launcher_rank() == 0):
        with contextlib.suppress(OSError):
            print(f"error{f' on rank {launcher_rank()}' * is_alone}: {message}", file=sys.stderr, flush=True)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again at its exit, and replace the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if is_alone:
        abort(status)
    raise SystemExit(status) from None


def _all_arrive(barrier: Any, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not barrier.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
