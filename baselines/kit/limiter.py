"""Holding a replay's samples in a fixed ratio to its inserts, as Reverb does (Cassirer et al., 2021)."""

import math
from dataclasses import dataclass

from baselines._errors import UsageError
from baselines._storage.state_file import State


@dataclass
class RateLimiter:
    """Counts `inserts` and `samples`. Past `min_size` inserts, it keeps `error` within `error_buffer` of 0."""

    samples_per_insert: float
    min_size: int
    error_buffer: float
    inserts: int = 0
    samples: int = 0

    @property
    def error(self) -> float:
        """The samples that are owed."""
        return self.samples_per_insert * (self.inserts - self.min_size) - self.samples

    def can_insert(self, count: int) -> bool:
        return (
            self.inserts + count <= self.min_size or self.error + count * self.samples_per_insert <= self.error_buffer
        )

    def can_sample(self, count: int) -> bool:
        return self.inserts >= self.min_size and self.error - count >= -self.error_buffer

    def check(self, inserts: int, samples: int) -> None:
        """Refuse a buffer in which both sides could be blocked, if they insert and sample so many at once."""
        if self.error_buffer < (least := (inserts * self.samples_per_insert + samples) / 2):
            raise UsageError(
                f"With error_buffer={self.error_buffer:g}, acting and learning could block each other: the actors "
                f"send {inserts:,} steps at once, and the learners draw {samples:,} samples. Set it to at least "
                f"{math.ceil(least):,}, or lower actor_steps."
            )

    def get_state(self) -> State:
        return {"inserts": self.inserts, "samples": self.samples}

    def set_state(self, state: State) -> None:
        self.inserts, self.samples = state["inserts"], state["samples"]
