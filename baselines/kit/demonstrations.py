"""The demonstrations of a run, as batches for its networks."""

import os
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import numpy as np

from baselines._arguments import UNLISTED, PathLike
from baselines._demos.demonstrations import Demonstrations, arrays_in, joined, pieces_of, rows_of
from baselines._demos.fitting import checksum_of, encoded, fitted, observe_all
from baselines._demos.reading import read_demonstrations
from baselines._demos.sb2_layout import as_transitions
from baselines._entrance.spec import EnvSpec, step_limit
from baselines._errors import UsageError
from baselines._mpi.communicator import ALONE, Communicator
from baselines.kit.actor_critic import ActorCritic
from baselines.kit.supervised import split_from_end

if TYPE_CHECKING:
    from baselines.kit.run import Run

_ROWS_AT_ONCE = 1024
_IMMOVABLE_COUNT = 1e12

ExpertPath: TypeAlias = PathLike | Sequence[PathLike] | Annotated[Demonstrations, UNLISTED]


def read_examples(run: "Run", expert_path: ExpertPath | None, episodes: int | None = None) -> Any:
    """The run's `Examples`, or None if it only loads a model. A new normaliser starts with their statistics.

    A resume then compares the steps in place of the argument expert_path.
    """
    if not run.has_steps:
        return None
    if expert_path is None:
        raise UsageError("There are no demonstrations. Set expert_path to a file from baselines record.")
    examples = Examples(expert_path, run.spec, episodes)
    if examples._parts:
        examples._endings = None if run.env is None else step_limit(run.env), run.bootstrap_time_limits
    run.compare_by("expert_path", examples.fingerprint())
    if run.is_from_scratch:
        observe_all(run.spec, examples.demos.observations)
    return examples


class Examples:
    """The steps of one file or several, checked against the env. `episodes` limits those of each file."""

    def __init__(self, expert_path: ExpertPath, spec: EnvSpec, episodes: int | None = None) -> None:
        sources: Any = [expert_path] if isinstance(expert_path, str | os.PathLike | Demonstrations) else expert_path
        parts = [source if isinstance(source, Demonstrations) else read_demonstrations(source) for source in sources]
        self._spec = spec
        self._endings: tuple[int | None, bool] = None, True
        """The env's time limit, and whether returns go on through it."""
        self._take([fitted(part.first_episodes(episodes) if episodes else part, spec) for part in parts])

    def _take(self, parts: list[Demonstrations]) -> None:
        spec = self._spec
        self._parts = parts if any(part.whole_episodes is not None for part in parts) else []
        self.demos = joined(parts, " and ".join(part.source for part in parts) or "expert_path")
        self._sizes = [len(part) for part in parts]
        self._lacking = {name: part.source for part in parts for name, column in vars(part).items() if column is None}
        self.is_last = self.demos.is_last()
        samples = spec.actions.to_samples(self.demos.actions)
        self.samples = samples.astype(np.float32 if samples.dtype.kind == "f" else np.int32)
        """The actions as a policy would draw them."""
        self.row_bytes = np.dtype(spec.observations.dtype).itemsize * int(np.prod(spec.observations.shape))
        """Of one of `obs`."""

    def __len__(self) -> int:
        return len(self.demos)

    def obs(self, rows: np.ndarray, side: Literal["obs", "next_obs"] = "obs", is_raw: bool = False) -> np.ndarray:
        """Observations as networks take them, for an array of row numbers of any shape. Raw ones aren't normalised."""
        column = {"obs": self.demos.observations, "next_obs": self.demos.next_observations}[side]
        obs = encoded(self._spec, rows_of(column, rows.ravel()), is_raw)
        return obs.reshape(*rows.shape, *obs.shape[1:])

    def rewards(self) -> np.ndarray:
        """As the training env would pay them, before any normaliser."""
        return (self.demos.rewards * getattr(self._spec.recipe, "reward_scale", 1)).astype(np.float32)

    def pieces(self) -> list[np.ndarray]:
        """All row numbers, in pieces whose `obs` take little memory."""
        return [np.arange(*piece.indices(len(self))) for piece in pieces_of(self.demos.observations)]

    def discounts(self, rows: np.ndarray, gamma: float, bootstrap_time_limits: bool) -> np.ndarray:
        """0 for the steps after which there is no value."""
        ends = self.demos.terminals[rows]
        return np.float32(gamma) * ~(ends if bootstrap_time_limits else ends | self.is_last[rows])

    def split(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers to train on, and those of the last `share` of each file's steps."""
        return split_from_end(self._sizes, share)

    def fix_statistics(self, policy: ActorCritic, rows: np.ndarray) -> None:
        """Let `policy` standardise by the statistics of these rows, and keep those and the normaliser's for good.

        A later run's rollouts would otherwise move them, and ruin a clone within a few updates.
        """
        normalizer, own = self._spec.normalizer, policy.input_statistics
        statistics = normalizer._observation_statistics() if normalizer else []
        if own is not None:
            for piece in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)):
                own.update_over(Communicator(ALONE), self.obs(piece)[:, policy.standardize.pixels :])
            policy.standardize.adopt(own.mean, own.std)
            statistics.append(own)
        for running in statistics:
            running.count = _IMMOVABLE_COUNT

    def require(self, columns: Sequence[str], purpose: str) -> None:
        """Refuse files that lack any of these fields of `Demonstrations`. Call it before using any row numbers.

        For terminals, files of Stable-Baselines 2 become whole transitions, and lose each step that timed out.
        """
        if "terminals" in columns and self._parts:
            self._take(
                [part if part.whole_episodes is None else as_transitions(part, *self._endings) for part in self._parts]
            )
        if missing := [name for name in columns if name in self._lacking]:
            needs = " and ".join(missing).replace("terminals", "terminals apart from timeouts")
            raise UsageError(
                f"{purpose} needs {needs}, which {self._lacking[missing[0]]} doesn't give. Use a file "
                "from baselines record, or a Minari dataset."
            )

    def fingerprint(self) -> str:
        """Tells these steps from others, wherever their file is."""
        demos = self.demos
        checksum = checksum_of(self._spec.observation_space, demos.observations)
        for column in (demos.actions, demos.rewards, demos.terminals):
            for array in [] if column is None else arrays_in(column):
                checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return f"{len(self):,} steps with the checksum {checksum:08x}"

    def summary(self) -> str:
        """A line for `run.say`."""
        returns = "" if self.demos.returns is None else f", with a mean return of {self.demos.returns.mean():.6g}"
        episodes = len(self.demos.lengths)
        return f"Demonstrations: {len(self):,} steps in {episodes:,} episode{'s' * (episodes != 1)}{returns}."
