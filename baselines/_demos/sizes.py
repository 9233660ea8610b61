"""What demonstrations will take in memory, from what their file declares."""

from typing import NamedTuple

from baselines._limits import DEMONSTRATION_EPISODES, DEMONSTRATION_STEPS
from baselines._memory import check_memory

ADVICE = "Use a file with fewer episodes."
_STEP_BYTES = 48  # row numbers, flags and rewards
_ACTION_BYTES = 16  # each number as the env takes it, clipped, and as a policy draws it
_EPISODE_BYTES = 2000  # the Python objects of one that is read by itself


class Declared(NamedTuple):
    steps: int
    action_numbers: int
    array_bytes: int
    """With the copies that joining episodes makes."""
    episodes: int = 0
    """Those that are read one by one."""

    def check(self, source: str) -> None:
        DEMONSTRATION_STEPS.check(self.steps, f"{source} has {self.steps:,} steps", ADVICE)
        DEMONSTRATION_EPISODES.check(self.episodes, f"{source} has {self.episodes:,} episodes", ADVICE)
        derived = _STEP_BYTES * self.steps + _ACTION_BYTES * self.action_numbers + _EPISODE_BYTES * self.episodes
        check_memory(self.array_bytes + derived, f"The demonstrations in {source}", ADVICE)
