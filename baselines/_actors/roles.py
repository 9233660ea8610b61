"""Which ranks learn, act and evaluate. That is settled first, so that the others needn't import an algorithm."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from baselines._arguments import Natural, PathLike, conform
from baselines._errors import UsageError
from baselines._storage.metadata_file import read_metadata


@dataclass(frozen=True)
class Roles:
    """The learners are the first ranks, the actors follow, and an evaluator is the last."""

    actors: Natural = 0
    central_inference: bool = False
    evaluator: bool = False

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Roles":
        given = [field for field in fields(cls) if values.get(field.name) is not None]
        return cls(**{field.name: conform(field.name, values[field.name], field.type) for field in given})

    @property
    def chosen(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value}

    def learners_among(self, ranks: int) -> int:
        """How many that leaves. It refuses a job that doesn't suit."""
        helpers = self.actors + self.evaluator
        if self.central_inference and not self.actors:
            raise UsageError("central_inference chooses the actions of actors, and there are none. Set actors too.")
        if ranks <= helpers:
            wishes = " and ".join(f"{name}={x}" for name, x in self.chosen.items() if name != "central_inference")
            raise UsageError(
                f"With {wishes}, a run needs at least {helpers + 1} ranks, of which one learns, and this has {ranks}. "
                f"Start it with mpiexec -n {helpers + 1}."
            )
        if self.actors % (learners := ranks - helpers):
            raise UsageError(
                f"Of the {ranks} ranks, {learners} would learn, and they can't share {self.actors} actor(s) equally. "
                f"Make actors a multiple of the learners, such as with mpiexec -n {helpers + 1} for one learner."
            )
        return learners


def stored_settings(folder: PathLike | None) -> dict[str, Any]:
    """Of the run in `folder`: its algorithm's and then its own."""
    metadata = read_metadata(Path(folder).expanduser()) if folder else {}
    parts = (metadata.get(name) for name in ("arguments", "options"))
    return {name: value for part in parts if isinstance(part, dict) for name, value in part.items()}
