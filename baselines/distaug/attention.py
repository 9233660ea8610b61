"""Causal attention over an image's subpixels: dense, local or strided (Child et al., 2019).

Queries, keys and values have the axes [batch, heads, position, features]. `row` is the positions in one image row.
The sparse kinds never compute a score that their mask would drop.
"""

import numpy as np

from baselines.kit import tf

_DROPPED = -1e30


def dense(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, row: int) -> tf.Tensor:
    """Each position sees itself and all before it."""
    return _causal(queries, keys, values)


def local(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, row: int) -> tf.Tensor:
    """Each position sees the last `row`: its own row up to itself, and the columns after its own in the row above."""
    queries, keys, values = (_in_rows(x, row) for x in (queries, keys, values))
    keys_above, values_above = (tf.pad(x[:, :, :-1], [(0, 0), (0, 0), (1, 0), (0, 0), (0, 0)]) for x in (keys, values))
    is_own, is_top = _lower_triangle(row), np.arange(queries.shape[2])[:, None, None] == 0
    above = tf.matmul(queries, keys_above, transpose_b=True) + np.float32(_DROPPED) * is_top
    weights = tf.nn.softmax(tf.where(is_own, tf.matmul(queries, keys, transpose_b=True), above))
    own = weights * tf.cast(is_own, tf.float32)
    return _joined(tf.matmul(own, values) + tf.matmul(weights - own, values_above))


def strided(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, row: int) -> tf.Tensor:
    """Each position sees its own column, up to itself."""
    columns = (tf.transpose(_in_rows(x, row), (0, 1, 3, 2, 4)) for x in (queries, keys, values))
    return _joined(tf.transpose(_causal(*columns), (0, 1, 3, 2, 4)))


KINDS = {"dense": dense, "local": local, "strided": strided}


def memory_of(kind: str, length: int, row: int) -> tuple[int, int]:
    """For sampling: how many rings of keys and values the positions take turns with, and the slots in each.

    A position sees just what its ring holds.
    """
    return {"dense": (1, length), "local": (1, row), "strided": (row, length // row)}[kind]


def from_ring(query: tf.Tensor, key: tf.Tensor, value: tf.Tensor, ring: tf.Tensor, turn: tf.Tensor) -> list[tf.Tensor]:
    """What one position attends to, and the ring with its key and value. `turn` counts the ring's earlier ones."""
    slots = tf.range(ring.shape[2])
    ring = tf.where(tf.equal(slots, turn % ring.shape[2])[:, None], tf.concat([key, value], -1), ring)
    keys, values = tf.split(ring, [key.shape[-1], value.shape[-1]], axis=-1)
    scores = tf.where(slots <= turn, tf.matmul(query, keys, transpose_b=True), _DROPPED)
    return [tf.matmul(tf.nn.softmax(scores), values), ring]


def span(kind: str, length: int, row: int) -> int:
    """The scores that training holds for each position and head."""
    return {"dense": length, "local": 2 * row, "strided": length // row}[kind]


def _causal(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    scores = tf.matmul(queries, keys, transpose_b=True)
    return tf.matmul(tf.nn.softmax(tf.where(_lower_triangle(queries.shape[-2]), scores, _DROPPED)), values)


def _lower_triangle(size: int) -> tf.Tensor:
    return tf.range(size)[:, None] >= tf.range(size)


def _in_rows(x: tf.Tensor, row: int) -> tf.Tensor:
    _, heads, length, features = x.shape
    return tf.reshape(x, (-1, heads, length // row, row, features))


def _joined(x: tf.Tensor) -> tf.Tensor:
    _, heads, rows, row, features = x.shape
    return tf.reshape(x, (-1, heads, rows * row, features))
