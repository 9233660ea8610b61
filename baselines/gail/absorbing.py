"""The absorbing state, which follows an episode's end (Kostrikov et al., 2019, arXiv:1809.02925)."""

import numpy as np

from baselines import kit

_LOWEST_LOGIT = -10.0
_REMEMBERED_ENDINGS = 20


def ending_rate(examples: kit.Examples, bootstrap_time_limits: bool, time_limit: int | None = None) -> float:
    """The share of the expert's steps after which there is no value."""
    lengths, terminals = examples.demos.lengths, examples.demos.terminals
    if terminals is None:  # if the limit isn't known, only the longest episodes can have met it
        terminals = examples.is_last & np.repeat(lengths < (time_limit or lengths.max()), lengths)
    return float(np.mean(terminals if bootstrap_time_limits else terminals | examples.is_last))


class AbsorbingState:
    """Each ending visits it once. It is a single state, so the best discriminator for it is a ratio of counts."""

    def __init__(self) -> None:
        self._counts = np.zeros(2)

    def observe(self, endings: int, steps: int, communicator: kit.Communicator) -> None:
        """Count a batch of the policy's steps. All ranks call it."""
        new = communicator.sum(np.array([endings, steps], float))
        self._counts = self._counts * np.exp(-max(new[0], 1) / _REMEMBERED_ENDINGS) + new

    def logit(self, expert_rate: float) -> float:
        """The log-odds that a visit is the expert's."""
        endings, steps = self._counts
        return float(np.log(max(expert_rate * steps / max(endings, 1), np.exp(_LOWEST_LOGIT))))

    def get_state(self) -> kit.State:
        return {"counts": self._counts}

    def set_state(self, state: kit.State) -> None:
        self._counts = np.array(state["counts"])
