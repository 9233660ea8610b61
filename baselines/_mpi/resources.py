"""The cores and memory that a process may use, and its share of them among the processes of its host."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path, PurePosixPath
from typing import TypeAlias

Limits: TypeAlias = dict[object, Fraction]
"""Each limit, by the cgroup or host that all its sharers are in."""

_ROOT = Path("/")


@dataclass(frozen=True)
class Resources:
    """What one process may use: the cores of its affinity mask, CPU quotas in cores, and memory limits in bytes."""

    cores: frozenset[int]
    quotas: Limits
    memory: Limits

    def share_of_cores(self, on_host: Sequence["Resources"]) -> int:
        """At least 1. `on_host` includes this process."""
        users = Counter(core for process in on_host for core in process.cores)
        by_affinity = sum(Fraction(1, users[core]) for core in self.cores)
        return max(1, int(min([by_affinity, *_shares(self.quotas, [process.quotas for process in on_host])])))

    def share_of_memory(self, on_host: Sequence["Resources"]) -> Fraction | None:
        """In bytes, or None where unknown. `on_host` includes this process."""
        return min(_shares(self.memory, [process.memory for process in on_host]), default=None)


def _shares(own: Limits, of_all: list[Limits]) -> list[Fraction]:
    return [limit / sum(group in limits for limits in of_all) for group, limit in own.items()]


def read_resources() -> Resources:
    """This process's resources, from its affinity mask and its cgroups of version 1 and 2."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    quotas: Limits = {}
    memory: Limits = {}
    with contextlib.suppress(AttributeError, ValueError, OSError):
        memory["host"] = Fraction(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for group, folder in _cgroups("cpu"):
        text = _read(folder / "cpu.max") or _read(folder / "cpu.cfs_quota_us") + _read(folder / "cpu.cfs_period_us")
        if quota := re.match(r"(\d+)\s+(\d+)", text):  # no limit is "max" or -1
            quotas[group] = Fraction(int(quota[1]), int(quota[2]))
    for group, folder in _cgroups("memory"):
        sizes = (_read(folder / "memory.max") + _read(folder / "memory.limit_in_bytes")).split()
        # Version 1 also tells the limit of the groups above, which a container can't see.
        sizes += re.findall(r"hierarchical_memory_limit (\d+)", _read(folder / "memory.stat"))
        if limits := [int(size) for size in sizes if size.isdecimal()]:
            memory[group] = Fraction(min(limits))
    return Resources(frozenset(cores), quotas, memory)


def _cgroups(controller: str) -> Iterator[tuple[object, Path]]:
    """The identity and folder of this process's cgroup, and of each visible one above it."""
    paths = {}
    for line in _read(_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        paths.update(dict.fromkeys(controllers.split(","), PurePosixPath(path)))  # version 2 names no controller
    mounts = re.findall(
        r"(?m)^\S+ \S+ \S+ (\S+) /(\S*) .* - (cgroup2?) \S* (\S+)$", _read(_ROOT / "proc/self/mountinfo")
    )
    for top, mount_point, kind, options in mounts:
        own = paths.get("" if kind == "cgroup2" else controller)
        if own is None or (kind == "cgroup" and controller not in options.split(",")):
            continue
        # A container may be told its path on the host, while its own group is what is mounted.
        below = own.relative_to(top) if own.is_relative_to(top) else PurePosixPath()
        for part in (below, *below.parents):
            folder = _ROOT / mount_point / part
            with contextlib.suppress(OSError):
                status = folder.stat()
                yield (status.st_dev, status.st_ino), folder  # paths differ between containers


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
