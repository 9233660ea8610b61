"""Random actions at a rate epsilon, which may differ by env."""

import warnings
from typing import Any

import numpy as np

from baselines._mpi.communicator import Communicator


def epsilon_greedy(scores: np.ndarray, epsilon: float | np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's best action, or with probability `epsilon` any whose score is above minus infinity.

    `epsilon` is one rate, or one for each row.
    """
    actions = scores.argmax(axis=1)
    rates = epsilon.tolist() if isinstance(epsilon, np.ndarray) else [epsilon] * len(actions)
    for row, draw in enumerate(rng.random(len(actions)).tolist()):
        if draw < rates[row]:
            (allowed,) = (scores[row] != -np.inf).nonzero()
            actions[row] = allowed[int(rng.random() * len(allowed))]
    return actions


def uniform_among(space: Any, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One sample of a Discrete or MultiDiscrete space, from the choices that a flat mask allows."""
    scores = np.where(allowed, rng.random(allowed.shape), -1)
    starts_of_choices: Any = np.cumsum(space.nvec)[:-1] if hasattr(space, "nvec") else []
    return np.array([part.argmax() for part in np.split(scores, starts_of_choices)])


def rate_powers(spread: float, num_envs: int, communicator: Communicator) -> float | np.ndarray:
    """`epsilon ** rate_powers(...)` are the rates of this rank's envs (Horgan et al., 2018, arXiv:1803.00933).

    Over the envs of all ranks, they are log-spaced from epsilon to epsilon ** (1 + spread). So 0.1 with a `spread`
    of 2 ends at 0.001. All ranks call it together.
    """
    if spread == 0:
        return 1.0
    counts = communicator.gather(num_envs)
    if sum(counts) == 1:
        warnings.warn("exploration_spread has no effect on a single env. Use several, or set it to 0.", stacklevel=2)
    first = sum(counts[: communicator.rank])
    return np.linspace(1, 1 + spread, sum(counts))[first : first + num_envs]
