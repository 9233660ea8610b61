"""Ways to end a run other than by its steps."""

from typing import NamedTuple

from baselines._errors import UsageError

OPEN_END = 2**62
LIMIT_OPTIONS = ("max_iters", "max_episodes", "max_seconds")


class Limits(NamedTuple):
    """0 is no limit. Episodes count over all ranks."""

    updates: int = 0
    episodes: int = 0
    seconds: float = 0

    def check(self, total_timesteps: int) -> "Limits":
        given = {"total_timesteps": total_timesteps, **dict(zip(LIMIT_OPTIONS, self, strict=True))}
        if len(names := [name for name, limit in given.items() if limit]) > 1:
            raise UsageError(f"{' and '.join(names)} would each end the run. Set all but one of them to 0.")
        return self

    def steps(self, total_timesteps: int | None, steps_per_update: int) -> int:
        return min(total_timesteps or OPEN_END, self.updates * steps_per_update or OPEN_END)
