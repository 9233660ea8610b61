"""A learner's line to an object that works for it, on another rank or in another thread."""

import functools
import threading
from collections.abc import Callable, Container, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol

from baselines._mpi.mail import Mail
from baselines.common.vec_env._shipping import pack_reply, unpack


class Dismissed(BaseException):
    """Ends work that nobody waits for any more."""


class Link(Protocol):
    """Methods are called in the order in which they were asked for."""

    def ask(self, method: str, *arguments: Any) -> Callable[[], Any]:
        """Start a call. The result is a function that waits for its answer."""


@dataclass
class Office:
    """What a learner's links to other ranks share."""

    mail: Mail
    gives_up: threading.Event = field(default_factory=threading.Event)
    """While it is set, no link waits."""
    signal: int | None = None
    """A request to stop that any of those ranks has had."""


class RankLink:
    """`waited` and `worked` are the other rank's seconds so far. A failure of any of `fellows` ends a wait for it."""

    def __init__(self, office: Office, rank: int, fellows: Container[int]) -> None:
        self.office, self.rank, self._fellows, self.waited, self.worked = office, rank, fellows, 0.0, 0.0
        self._asked, self._answered = 0, 0
        self._answers: dict[int, Any] = {}

    def ask(self, method: str, *arguments: Any) -> Callable[[], Any]:
        self.office.mail.send(self.rank, pack_reply((method, arguments, True)))
        self._asked += 1
        return functools.partial(self._answer, self._asked)

    def has_answer(self) -> bool:
        """Or a failure in its place."""
        return self.office.mail.has_letter(self.rank) or self._failure() is not None

    def _failure(self) -> bytearray | None:
        return next((notice for rank, notice in list(self.office.mail.notices.items()) if rank in self._fellows), None)

    def _answer(self, number: int) -> Any:
        office = self.office
        while number not in self._answers:
            letter = office.mail.receive(self.rank, lambda: self._failure() or office.gives_up.is_set())
            if letter is None:
                raise unpack(failure) if (failure := self._failure()) else Dismissed
            self._answered += 1
            self._answers[self._answered], waited, worked, signal = unpack(letter)
            self.waited += waited
            self.worked += worked
            office.signal = office.signal or signal
        return self._answers.pop(number)


class ThreadLink:
    """After a call has failed, all later ones fail with its error."""

    def __init__(self, worker: Any, gives_up: threading.Event) -> None:
        self._worker, self._gives_up, self._thread = worker, gives_up, ThreadPoolExecutor(1, "inference")
        self._latest: Future[Any] | None = None

    def ask(self, method: str, *arguments: Any) -> Callable[[], Any]:
        self._latest = self._thread.submit(self._call, self._latest, method, arguments)
        return self._latest.result

    def close(self) -> None:
        self._gives_up.set()
        self._thread.shutdown(cancel_futures=True)
        self._gives_up.clear()

    def _call(self, earlier: Future[Any] | None, method: str, arguments: tuple[Any, ...]) -> Any:
        if earlier is not None:
            earlier.result()
        return getattr(self._worker, method)(*arguments)


def tell_all(links: Sequence[Link], method: str, *arguments: Any) -> None:
    """The same call with no answer. Its arguments, such as weights, are in memory once however many ranks get them."""
    packed = functools.cache(lambda: pack_reply((method, arguments, False)))
    for link in links:
        if isinstance(link, RankLink):
            link.office.mail.send(link.rank, packed())
        else:
            link.ask(method, *arguments)


def ask_each(links: Sequence[Link], method: str, arguments: Sequence[tuple[Any, ...]] | None = None) -> list[Any]:
    """They work at the same time, each with its own arguments."""
    answers = [link.ask(method, *own) for link, own in zip(links, arguments or [()] * len(links), strict=True)]
    return [answer() for answer in answers]
