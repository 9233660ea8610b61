"""Demonstrations as a replay of their own."""

from types import SimpleNamespace

import numpy as np

from baselines._demos.demonstrations import pieces_of
from baselines._demos.examples import Examples
from baselines._envs.spec import EnvSpec
from baselines._envs.unit_actions import UnitActions
from baselines._replay.table import Column
from baselines._training.sizes import STACK_BYTES
from baselines.her._goals import GoalEnv
from baselines.her._replay import HindsightReplay, Sample


def load_demonstrations(
    params: SimpleNamespace, env: GoalEnv, interface: EnvSpec, unit: UnitActions
) -> "_DemonstrationReplay":
    """The first `num_demo` episodes of `demo_file`, with all their steps."""
    examples = Examples(params.demo_file, interface, params.num_demo)
    examples.require(["next_observations"], "her")
    return _DemonstrationReplay(examples, env, unit, params)


class _DemonstrationReplay(HindsightReplay):
    """Stores row numbers in place of observations, which stay in the file's dtype until they are sampled."""

    def __init__(self, examples: Examples, env: GoalEnv, unit: UnitActions, params: SimpleNamespace) -> None:
        strategy, row_number = params.replay_strategy, Column((), np.int64)
        super().__init__(env, len(examples), 1, unit.size, strategy, params.replay_k, observation=row_number)
        self._examples = examples
        u, infos = unit.from_env(examples.demos.actions.reshape(len(examples), -1)), examples.demos.infos
        for piece in pieces_of(examples.demos.observations):
            steps = np.arange(*piece.indices(len(examples)))
            (_, ags, gs), (_, ags_2, _) = self._split(steps), self._split(steps, "next_observations")
            for t, ag, g, ag_2 in zip(steps.tolist(), ags, gs, ags_2, strict=True):
                rows = {"o": t, "ag": ag, "g": g, "u": u[t], "o_2": t, "ag_2": ag_2}
                self.add(rows, [{} if infos is None else infos[t]], [examples.is_last[t]])

    def sample(self, rng: np.random.Generator, size: int, newest: int | None = None) -> Sample:
        sample = super().sample(rng, size, newest)
        return sample._replace(o=self._split(sample.o)[0], o_2=self._split(sample.o_2, "next_observations")[0])

    def overview(self, rng: np.random.Generator) -> Sample:
        """A sample for statistics: as many rows as there are, or as fit in a stack of batches."""
        return self.sample(rng, min(len(self.table), max(1, STACK_BYTES // (2 * self._examples.row_bytes))))

    def _split(self, steps: np.ndarray, side: str = "observations") -> list[np.ndarray]:
        return self._env.layout.split(self._examples.inputs(steps, side))
