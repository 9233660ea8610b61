"""Refusing a replay that won't fit in memory, before hours go into filling it."""

from baselines._errors import UsageError
from baselines._mpi.launcher import host_resources, local_size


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
    """The bytes that this host's ranks can fill in equal parts, within their cgroups' limits. None where unknown."""
    own, on_host = host_resources()
    share = own.share_of_memory(on_host)
    return None if share is None else int(share * len(on_host))
