"""Returns as distributions over evenly spaced atoms (Bellemare et al., 2017, arXiv:1707.06887)."""

import numpy as np

from baselines._errors import UsageError
from baselines._tensor.backend import tf

_ROUNDING = 1e-5  # in float32, 1 + 0.99 * 100 may be above 100


def make_atoms(v_min: float, v_max: float, num_atoms: int) -> np.ndarray:
    if v_min >= v_max or num_atoms < 2:
        raise UsageError(
            f"{num_atoms} atoms from {v_min:g} to {v_max:g} can't hold a distribution. Set v_min below v_max, and "
            "num_atoms to at least 2."
        )
    return np.linspace(v_min, v_max, num_atoms, dtype=np.float32)


def project(next_probs: tf.Tensor, returns: tf.Tensor, discounts: tf.Tensor, atoms: np.ndarray) -> tf.Tensor:
    """[row, atom]: the distribution of `returns + discounts * Z`, with each value's mass split between its neighbours.

    The shares are triangles around the atoms (equation 7), so a value that is exactly on one keeps all its mass.
    """
    moved = tf.clip_by_value(returns[:, None] + discounts[:, None] * atoms, atoms[0], atoms[-1])
    places = (moved - atoms[0]) * ((len(atoms) - 1) / (atoms[-1] - atoms[0]))
    shares = tf.maximum(0.0, 1 - tf.abs(places[:, :, None] - np.arange(len(atoms), dtype=np.float32)))
    return tf.reduce_sum(next_probs[:, :, None] * shares, axis=1)


def end_masses(next_probs: tf.Tensor, returns: tf.Tensor, discounts: tf.Tensor, atoms: np.ndarray) -> tf.Tensor:
    """Four batch means for `EndAtoms`: what `project` puts on the first and last atom, and what it clips to each."""
    moved = returns[:, None] + discounts[:, None] * atoms
    beyond = tf.stack([atoms[0] - moved, moved - atoms[-1]])
    on_end = tf.clip_by_value(1 + beyond / (atoms[1] - atoms[0]), 0, 1)
    is_clipped = tf.cast(beyond > _ROUNDING * np.abs(atoms).max(), tf.float32)
    return tf.reduce_mean(tf.reduce_sum(next_probs * tf.concat([on_end, is_clipped], axis=0), axis=2), axis=1)


def cross_entropy(logits: tf.Tensor, target_probs: tf.Tensor) -> tf.Tensor:
    """One for each row."""
    return -tf.reduce_sum(tf.stop_gradient(target_probs) * tf.nn.log_softmax(logits), axis=-1)


def mean_of(logits: tf.Tensor, atoms: np.ndarray) -> tf.Tensor:
    return tf.reduce_sum(tf.nn.softmax(logits) * atoms, axis=-1)
