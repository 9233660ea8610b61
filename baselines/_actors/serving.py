"""The life of an actor's or the evaluator's rank: it answers its learner until that says how the run ended."""

import contextlib
import math
import os
import signal
import socket
import subprocess
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import threadpoolctl

from baselines import logger
from baselines._actors.links import Dismissed
from baselines._errors import ActorError, NonFiniteError, UsageError
from baselines._mpi.mail import Mail
from baselines._stop_signals import STOP_SIGNALS
from baselines._training.signals import means_stop
from baselines.common.vec_env._shipping import pack_reply, unpack

_DEAF = 'trap "" INT TERM HUP USR1 USR2'


def serve(mail: Mail, learner: int, name: str, make_host: Callable[[Callable[[], None]], Any], has_model: bool) -> Any:
    """What the learner gives at the end. If that is an error, it is raised."""

    def check() -> None:
        if mail.notices:
            raise Dismissed

    failure = None
    with contextlib.ExitStack() as cleanup:
        signals = cleanup.enter_context(_noting_signals())
        cleanup.enter_context(_telling_of_death(name))
        cleanup.enter_context(logger._in_this_thread(logger.Logger(None, [])))
        cleanup.enter_context(threadpoolctl.threadpool_limits(1, user_api="blas"))
        host = cleanup.enter_context(contextlib.closing(make_host(check)))
        try:
            if has_model:  # while the learner does the same
                from baselines._tensor.backend import leave_gpus_alone

                leave_gpus_alone()
            _answer(mail, learner, host, check, signals)
        except Dismissed:
            pass
        except (Exception, SystemExit) as error:
            failure = _failure(name, error)
        mail.send(learner, pack_reply(failure), is_notice=True)
        mail.close([learner], math.inf)
    if isinstance(verdict := unpack(mail.notices[learner]), BaseException):
        vars(verdict)["is_echo"] = True
        raise verdict
    return verdict


def _answer(mail: Mail, learner: int, host: Any, check: Callable[[], None], signals: list[int]) -> None:
    waited, start = 0.0, time.monotonic()
    while True:
        before = time.monotonic()
        letter: Any = mail.receive(learner, lambda: mail.notices)
        waited += time.monotonic() - before
        check()
        method, arguments, wants_answer = unpack(letter)
        result = getattr(host, method)(*arguments)
        if wants_answer:
            now = time.monotonic()
            mail.send(learner, pack_reply((result, waited, now - start - waited, next(iter(signals), None))))
            waited, start = 0.0, now


def _failure(name: str, error: BaseException) -> Exception:
    for kind in (UsageError, NonFiniteError):
        if isinstance(error, kind):
            return kind(f"{name}: {error}")
    return ActorError(f"{name} failed.\n{''.join(traceback.format_exception(error)).rstrip()}")


@contextlib.contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """The learner decides when to stop. A rank that ended sooner would take it along before it has saved."""
    received: list[int] = []
    with contextlib.ExitStack() as restoring:
        for number in filter(means_stop, STOP_SIGNALS) if threading.current_thread() is threading.main_thread() else ():
            restoring.callback(signal.signal, number, signal.signal(number, lambda own, _: received.append(own)))
        yield received


@contextlib.contextmanager
def _telling_of_death(name: str) -> Iterator[None]:
    """MPICH's launcher doesn't name a rank that dies. A shell does, and holds the launcher's socket until it has."""
    if "PMI_FD" not in os.environ:
        yield
        return
    words = f"error: {name} died on {socket.gethostname()}. To go on from the last checkpoint, resume the run."
    command = ["sh", "-c", f'{_DEAF}; read word || printf "%s\\n" "$0" >&2', words]
    watcher = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[int(os.environ["PMI_FD"])])
    try:
        yield
    finally:
        watcher.communicate(b"\n")
