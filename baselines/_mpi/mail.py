"""Messages between single ranks. Sending never blocks, and waiting takes no core."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from typing import Any

from baselines._mpi.waiting import LONGEST_PAUSE, wait_until

_LETTER, _NOTICE = 0, 1
_PAUSE_IN_TRANSFER = 5e-4


class Mail:
    """A rank's letters arrive in order. Its notice is the last that it sends, and is seen ahead of unread letters.

    A long message only moves while both sides call MPI, so a thread does that while this rank is busy.
    """

    def __init__(self, comm: Any) -> None:
        from mpi4py import MPI

        self._comm, self._status, self._lock = comm, MPI.Status(), threading.Lock()
        self._sending: list[tuple[Any, bytes]] = []
        self._arriving: list[tuple[Any, int, int, bytearray]] = []
        self._letters: defaultdict[int, deque[bytearray]] = defaultdict(deque)
        self.notices: dict[int, bytearray] = {}
        self._is_closed, self._polled = threading.Event(), 0.0
        self._carrier = threading.Thread(target=self._carry, name="mail", daemon=True)
        self._carrier.start()

    def send(self, rank: int, data: bytes, is_notice: bool = False) -> None:
        with self._lock:
            self._sending.append((self._comm.Isend(data, rank, _NOTICE if is_notice else _LETTER), data))

    def has_letter(self, rank: int) -> bool:
        if not self._letters[rank]:
            self._poll()
        return bool(self._letters[rank])

    def receive(self, rank: int, gives_up: Callable[[], object]) -> bytearray | None:
        """The rank's next letter, or None if there is none yet and `gives_up` says so."""
        wait_until(lambda: self.has_letter(rank) or gives_up(), self._longest_pause)
        return self._letters[rank].popleft() if self._letters[rank] else None

    def close(self, ranks: Collection[int], seconds: float) -> bool:
        """Whether the notices of these ranks came within that time, and nothing is left under way."""
        deadline = time.monotonic() + seconds

        def is_done() -> bool:
            self._poll()
            return self.notices.keys() >= set(ranks) and not (self._sending or self._arriving)

        try:
            wait_until(lambda: is_done() or time.monotonic() > deadline, self._longest_pause)
            return is_done()
        finally:
            self._is_closed.set()
            self._carrier.join()

    def _poll(self) -> None:
        with self._lock:
            status, probe = self._status, self._comm.Improbe
            # A probe that finds nothing may take in a message, which only the next one shows.
            while message := probe(status=status) or probe(status=status) or probe(status=status):
                data = bytearray(status.Get_count())
                self._arriving.append((message.Irecv(data), status.source, status.tag, data))
            arriving, behind = [], set()
            for request, rank, tag, data in self._arriving:
                if rank in behind or not request.Test():
                    behind.add(rank)
                    arriving.append((request, rank, tag, data))
                elif tag == _NOTICE:
                    self.notices[rank] = data
                else:
                    self._letters[rank].append(data)
            self._arriving, self._polled = arriving, time.monotonic()
            self._sending = [(request, data) for request, data in self._sending if not request.Test()]

    def _longest_pause(self) -> float:
        return _PAUSE_IN_TRANSFER if self._sending or self._arriving else LONGEST_PAUSE

    def _carry(self) -> None:
        while not self._is_closed.wait(pause := self._longest_pause()):
            if time.monotonic() - self._polled >= pause:
                self._poll()
