"""The demonstrations of a run, as batches for its networks."""

import os
import zlib
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np

from baselines._arguments import UNLISTED, PathLike
from baselines._demos.demonstrations import Demonstrations, arrays_in, joined, rows_of
from baselines._demos.fitting import checksum_of, fitted, inputs_of
from baselines._demos.reading import read_demonstrations
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError

ExpertPath: TypeAlias = PathLike | Sequence[PathLike] | Annotated[Demonstrations, UNLISTED]


class Examples:
    """The steps of one file or several, checked against the env. `episodes` limits those of each file."""

    def __init__(self, expert_path: ExpertPath, interface: EnvSpec, episodes: int | None = None) -> None:
        sources: Any = [expert_path] if isinstance(expert_path, str | os.PathLike | Demonstrations) else expert_path
        parts = [source if isinstance(source, Demonstrations) else read_demonstrations(source) for source in sources]
        parts = [fitted(part.first_episodes(episodes) if episodes else part, interface) for part in parts]
        self.demos = joined(parts, " and ".join(part.source for part in parts) or "expert_path")
        self._sizes = [len(part) for part in parts]
        self._lacking = {name: part.source for part in parts for name, column in vars(part).items() if column is None}
        self._interface, self.is_last = interface, self.demos.is_last()
        samples = interface.actions.to_samples(self.demos.actions)
        self.samples = samples.astype(np.float32 if samples.dtype.kind == "f" else np.int32)
        """The actions as a policy would draw them."""
        self.row_bytes = np.dtype(interface.observations.dtype).itemsize * int(np.prod(interface.observations.shape))

    def __len__(self) -> int:
        return len(self.demos)

    def inputs(self, rows: np.ndarray, side: str = "observations") -> np.ndarray:
        """Network inputs for an array of row numbers of any shape. `side` may also be next_observations."""
        inputs = inputs_of(self._interface, rows_of(getattr(self.demos, side), rows.ravel()))
        return inputs.reshape(*rows.shape, *inputs.shape[1:])

    def discounts(self, rows: np.ndarray, gamma: float, bootstrap_time_limits: bool) -> np.ndarray:
        """0 for the steps after which there is no value."""
        ends = self.demos.terminals[rows]
        return np.float32(gamma) * ~(ends if bootstrap_time_limits else ends | self.is_last[rows])

    def split(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers to train on, and those of the last `share` of each file's steps."""
        is_held_out = np.concatenate([np.arange(size) >= size - int(size * share + 1e-9) for size in self._sizes])
        return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)

    def require(self, columns: Sequence[str], purpose: str) -> None:
        if missing := [name for name in columns if name in self._lacking]:
            needs = " and ".join(missing).replace("terminals", "terminals apart from timeouts")
            raise UsageError(
                f"{purpose} needs {needs}, which {self._lacking[missing[0]]} doesn't give. Use a file "
                "from baselines record, or a Minari dataset."
            )

    def fingerprint(self) -> str:
        """Tells these steps from others, wherever their file is."""
        demos = self.demos
        checksum = checksum_of(self._interface.observation_space, demos.observations)
        for column in (demos.actions, demos.rewards, demos.terminals):
            for array in [] if column is None else arrays_in(column):
                checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return f"{len(self):,} steps with the checksum {checksum:08x}"

    def summary(self) -> str:
        returns = "" if self.demos.returns is None else f", with a mean return of {self.demos.returns.mean():.6g}"
        episodes = len(self.demos.lengths)
        return f"Demonstrations: {len(self):,} steps in {episodes:,} episode{'s' * (episodes != 1)}{returns}."
