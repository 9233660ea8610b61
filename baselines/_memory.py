"""Refusing what won't fit in the machine's memory, before it is allocated."""

from baselines._limits import TooLargeError
from baselines._mpi.launcher import host_resources, local_learners


def check_memory(size: float, what: str, advice: str) -> None:
    """`size` is in bytes, on each rank."""
    memory, ranks = machine_memory(), local_learners()
    if memory is not None and size * ranks > memory:
        each = f" on each of {ranks} ranks" if ranks > 1 else ""
        raise TooLargeError(
            f"{what} would take {size / 1e9:,.1f} GB{each}, and this machine has {memory / 1e9:,.1f} GB. {advice}"
        )


def check_room_for_replay(steps: int, bytes_per_step: int, steps_per_unit: int = 1) -> None:
    """`steps_per_unit` is how many steps the option buffer_size stands for when it is 1."""
    most = (machine_memory() or 0) // local_learners() // bytes_per_step // steps_per_unit
    check_memory(steps * bytes_per_step, f"A replay of {steps:,} steps", f"Set buffer_size to less than {most:,}.")


def machine_memory() -> int | None:
    """The bytes that this host's ranks can fill in equal parts, within their cgroups' limits. None where unknown."""
    own, on_host = host_resources()
    share = own.share_of_memory(on_host)
    return None if share is None else int(share * sum(bool(rank.memory) for rank in on_host))
