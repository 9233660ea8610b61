"""Returns as distributions over evenly spaced atoms (Bellemare et al., 2017, arXiv:1707.06887)."""

from typing import Any

import numpy as np

from baselines._errors import UsageError
from baselines._tensor.backend import keras, tf

_ROUNDING = 1e-5  # in float32, 1 + 0.99 * 100 may be above 100
_FIRST_END = 1e-9  # below the scale of any rewards, since the ends only move outwards
_LEAST_ROOM, _NEW_ROOM = 1.2, 1.5  # a better policy than any so far needs room, and each move disturbs the values


def make_atoms(v_min: float, v_max: float, num_atoms: int) -> np.ndarray:
    if v_min >= v_max or num_atoms < 2:
        raise UsageError(
            f"{num_atoms} atoms from {v_min:g} to {v_max:g} can't hold a distribution. Set v_min below v_max, and "
            "num_atoms to at least 2."
        )
    return np.linspace(v_min, v_max, num_atoms, dtype=np.float32)


class Atoms(keras.layers.Layer):
    """A network's atoms. If an end is None they are a weight, which `cover` moves and no gradient does."""

    def __init__(self, v_min: float | None, v_max: float | None, num_atoms: int) -> None:
        super().__init__()
        self._is_free = (v_min is None, v_max is None)
        self.follows_returns = any(self._is_free)
        low = _NEW_ROOM * min(v_max or 0, -_FIRST_END) if v_min is None else v_min
        high = _NEW_ROOM * max(v_min or 0, _FIRST_END) if v_max is None else v_max
        self._first = make_atoms(low, high, num_atoms)
        if self.follows_returns:
            self.add_weight(shape=(num_atoms,), initializer="zeros", trainable=False).assign(self._first)

    def tensor(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.weights[0].value if self.follows_returns else self._first)

    def array(self, mirror: Any = None) -> np.ndarray:
        """With a `Mirror`, a view that stays up to date."""
        return mirror[self.weights[0]] if mirror and self.follows_returns else self.tensor().numpy()

    def ends(self) -> list[float]:
        return self.array()[[0, -1]].tolist()

    def cover(self, lowest: float, highest: float) -> None:
        """Move free ends past these returns. That stretches all values alike, so the best action stays the best."""
        low, high = self.ends()
        if self._is_free[0] and _LEAST_ROOM * lowest < low:
            low = _NEW_ROOM * lowest
        if self._is_free[1] and _LEAST_ROOM * highest > high:
            high = _NEW_ROOM * highest
        if [low, high] != self.ends():
            self.weights[0].assign(make_atoms(low, high, len(self._first)))


def project(
    next_probs: tf.Tensor, returns: tf.Tensor, discounts: tf.Tensor, atoms: Any, next_atoms: Any = None
) -> tf.Tensor:
    """[row, atom]: the distribution of `returns + discounts * Z`, with each value's mass split between its neighbours.

    The shares are triangles around the atoms (equation 7), so a value that is exactly on one keeps all its mass.
    `next_atoms` are those of Z, if it has its own.
    """
    moved = returns[:, None] + discounts[:, None] * (atoms if next_atoms is None else next_atoms)
    places = (tf.clip_by_value(moved, atoms[0], atoms[-1]) - atoms[0]) * ((atoms.shape[0] - 1) / (atoms[-1] - atoms[0]))
    shares = tf.maximum(0.0, 1 - tf.abs(places[:, :, None] - np.arange(atoms.shape[0], dtype=np.float32)))
    return tf.reduce_sum(next_probs[:, :, None] * shares, axis=1)


def end_masses(
    next_probs: tf.Tensor, returns: tf.Tensor, discounts: tf.Tensor, atoms: Any, next_atoms: Any = None
) -> tf.Tensor:
    """Four batch means for `EndAtoms`: what `project` puts on the first and last atom, and what it clips to each."""
    moved = returns[:, None] + discounts[:, None] * (atoms if next_atoms is None else next_atoms)
    beyond = tf.stack([atoms[0] - moved, moved - atoms[-1]])
    on_end = tf.clip_by_value(1 + beyond / (atoms[1] - atoms[0]), 0, 1)
    is_clipped = tf.cast(beyond > _ROUNDING * tf.reduce_max(tf.abs(atoms)), tf.float32)
    return tf.reduce_mean(tf.reduce_sum(next_probs * tf.concat([on_end, is_clipped], axis=0), axis=2), axis=1)


def cross_entropy(logits: tf.Tensor, target_probs: tf.Tensor) -> tf.Tensor:
    """One for each row."""
    return -tf.reduce_sum(tf.stop_gradient(target_probs) * tf.nn.log_softmax(logits), axis=-1)


def mean_of(logits: tf.Tensor, atoms: Any) -> tf.Tensor:
    return tf.reduce_sum(tf.nn.softmax(logits) * atoms, axis=-1)
