"""The policy's log-probabilities, which AIRL takes from the discriminator's output (Fu et al., 2018)."""

import math
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.distributions import DiagGaussianPd
from baselines.kit import tf

_ROUNDING = 1e-5  # an action at a bound may come back from the env's units a little inside it
_FAR_TAIL = -30.0  # a little further out, erfc is 0 in float64


def taken_log_probs(policy: kit.ActorCritic, obs: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Of the actions as the env takes them, which is all that the discriminator knows of the expert's.

    A Box action at a bound has the probability of all that is clipped to it. With the density there, a policy could
    earn any reward by moving its mean further out.
    """
    head: Any = policy.policy_head
    whole = head.from_outputs(tf.constant(policy.graph_outputs(obs)))
    families, parts = (head.parts, whole.parts) if hasattr(head, "parts") else ([head], [whole])
    rows, total, start = samples.reshape(len(samples), -1), np.zeros(len(samples)), 0
    for family, pd in zip(families, parts, strict=True):
        columns = slice(start, start := start + math.prod(family.sample_shape()))
        if isinstance(pd, DiagGaussianPd):
            low, high = (_bound(policy, rows.shape[1], columns, side) for side in (-np.inf, np.inf))
            total += clipped_gaussian(rows[:, columns], np.asarray(pd.mean), np.asarray(pd.std), low, high)
        else:
            total += pd.logp(rows[:, columns].reshape(-1, *family.sample_shape())).numpy()
    return total.astype(np.float32)


def clipped_gaussian(x: np.ndarray, mean: np.ndarray, std: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The log-probability of each row of `x`, once that is clipped."""
    standard = (np.clip(x, low, high) - mean) / std
    inside = -0.5 * np.square(standard) - np.log(std) - 0.5 * math.log(2 * math.pi)
    is_low, is_high = x <= low + _ROUNDING, x >= high - _ROUNDING
    return np.select([is_low & is_high, is_low, is_high], [0, log_cdf(standard), log_cdf(-standard)], inside).sum(1)


def log_cdf(z: np.ndarray) -> np.ndarray:
    """The logarithm of a standard normal's chance to be below `z`."""
    near, far = np.maximum(z, _FAR_TAIL, dtype=float), np.minimum(z, _FAR_TAIL, dtype=float)
    asymptote = -0.5 * np.square(far) - np.log(-far * math.sqrt(2 * math.pi)) + np.log1p(-1 / np.square(far))
    return np.where(z < _FAR_TAIL, asymptote, np.log(tf.math.erfc(-near / math.sqrt(2)).numpy() / 2))


def _bound(policy: kit.ActorCritic, width: int, columns: slice, side: float) -> np.ndarray:
    """Of those columns of a sample."""
    sample = np.zeros((1, width), np.float32)
    sample[:, columns] = side
    return np.reshape(policy.actions.as_taken(sample), (1, -1))[:, columns]
