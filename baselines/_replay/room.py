"""Refusing a replay that won't fit in memory, before hours go into filling it."""

import contextlib
import os
from pathlib import Path

from baselines._errors import UsageError
from baselines._mpi.launcher import local_size

_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def check_room(steps: int, bytes_per_step: int, steps_per_unit: int = 1) -> None:
    """`steps_per_unit` is how many steps the option buffer_size stands for when it is 1."""
    needed, memory, ranks = steps * bytes_per_step, machine_memory(), local_size()
    if memory is not None and needed * ranks > memory:
        each = f" on each of {ranks} ranks" if ranks > 1 else ""
        raise UsageError(
            f"A replay of {steps:,} steps would take {needed / 1e9:,.1f} GB{each}, and this "
            f"machine has {memory / 1e9:,.1f} GB. Set buffer_size to less than "
            f"{memory // ranks // bytes_per_step // steps_per_unit:,}."
        )


def machine_memory() -> int | None:
    """In bytes: the machine's, or less where a container or a cluster's job is limited. None where unknown."""
    limits = []
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with contextlib.suppress(OSError):
        own_group = Path(Path("/proc/self/cgroup").read_text().strip().rpartition(":")[2].lstrip("/"))
        for group in (own_group, *own_group.parents):
            with contextlib.suppress(OSError, ValueError):  # an unlimited group says "max"
                limits.append(int((_CONTROL_GROUPS / group / "memory.max").read_text()))
    return min(limits, default=None)
