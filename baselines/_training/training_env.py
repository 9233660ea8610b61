"""The env of a run: starting it, keeping its normaliser equal over ranks, and saving and restoring it."""

from typing import Any

from baselines._entrance.spec import find_normalizer
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import launcher_rank
from baselines._storage.state_file import State
from baselines._training.env_keeper import EnvKeeper, EvaluationEnvKeeper
from baselines.common.cmd_util import _SEEDS_PER_RANK
from baselines.common.vec_env import VecEnv


class TrainingEnv:
    def __init__(self, venv: VecEnv, communicator: Communicator) -> None:
        self.venv, self.communicator = venv, communicator
        self.normalizer = find_normalizer(self.venv)
        self._keeper = EnvKeeper(self.venv)
        self._test_keeper: EvaluationEnvKeeper | None = None
        self._saved_test_env: State | None = None
        self.lost: list[str] = []
        """What the last `set_state` could not restore."""
        self._shared_statistics: State = {}

    def start(self, seed: int | None) -> Any:
        """Begin new episodes, and return their observations."""
        return self._keeper.start(None if seed is None else seed + _SEEDS_PER_RANK * launcher_rank())

    def share_statistics(self) -> None:
        """Give every rank the statistics of rank 0. All ranks call this together, before any env is reset."""
        if self.normalizer is not None and self.communicator.size > 1:
            self._shared_statistics = self.communicator.broadcast(self.normalizer._get_statistics())
            self.normalizer._set_statistics(self._shared_statistics)

    def merge_statistics(self) -> None:
        if self.normalizer is not None and self.communicator.size > 1:
            self.normalizer._merge_ranks(self.communicator, self._shared_statistics)
            self._shared_statistics = self.normalizer._get_statistics()

    def rewind_statistics(self, earlier: list[State] | None) -> None:
        """Go back to the statistics of observations from between two updates. All ranks call this together."""
        if self.normalizer is not None and earlier:
            self._shared_statistics = self.normalizer._get_statistics() | {"observations": earlier}
            self.normalizer._set_statistics(self._shared_statistics)

    def keep_test_env(self, venv: VecEnv) -> list[str]:
        """Save an algorithm's own env for tests too. In a resumed run, restore it, and name what can't be."""
        self._test_keeper = EvaluationEnvKeeper(venv)
        return self._test_keeper.resume(self._saved_test_env)

    def get_state(self) -> State:
        return self._keeper.get_state() | {"test_env": self._test_keeper and self._test_keeper.get_state()}

    def set_state(self, state: State) -> bool:
        """Whether the episodes can go on. If not, the env needs `start`."""
        outcome = self._keeper.set_state(state)
        self.lost, self._saved_test_env = outcome.lost, state.get("test_env")
        return outcome.can_go_on
