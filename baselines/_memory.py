"""Refusing what won't fit in the machine's memory, before it is allocated."""

from baselines._limits import TooLargeError
from baselines._mpi.launcher import local_size
from baselines._replay import room


def check_memory(size: float, what: str, advice: str) -> None:
    """`size` is in bytes, on each rank."""
    memory, ranks = room.machine_memory(), local_size()
    if memory is not None and size * ranks > memory:
        each = f" on each of {ranks} ranks" if ranks > 1 else ""
        raise TooLargeError(
            f"{what} would take {size / 1e9:,.1f} GB{each}, and this machine has {memory / 1e9:,.1f} GB. {advice}"
        )
