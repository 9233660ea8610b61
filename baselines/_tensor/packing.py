"""Passing several small arrays as one, because making a tensor costs more than copying such an array."""

from collections.abc import Sequence

import numpy as np

from baselines._tensor.backend import tf

_MOST_NUMBERS = 2**16
_ALIGNMENT = 64


class Packing:
    """The numbers travel as their bits in an int32 vector. As floats, small whole numbers would be denormal."""

    def __init__(self, specs: Sequence[tf.TensorSpec]) -> None:
        self._specs, self._sizes = specs, [spec.shape.num_elements() for spec in specs]
        self._bits = _aligned_zeros(sum(self._sizes))
        self._views = [
            (piece.view(np.float32) if spec.dtype == tf.float32 else piece).reshape(spec.shape)
            for piece, spec in zip(np.split(self._bits, np.cumsum(self._sizes)[:-1]), specs, strict=True)
        ]
        self.spec = tf.TensorSpec(self._bits.shape, tf.int32)

    @staticmethod
    def suits(specs: Sequence[tf.TensorSpec]) -> bool:
        """A single whole number may be a bound, and XLA would compile again for each value of the array it came in."""
        is_data = all(s.dtype == tf.float32 or (s.dtype in (tf.int32, tf.bool) and s.shape.rank) for s in specs)
        return is_data and len(specs) > 1 and sum(spec.shape.num_elements() for spec in specs) <= _MOST_NUMBERS

    def pack(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """The result is overwritten by the next call."""
        for view, array in zip(self._views, arrays, strict=True):
            view[...] = array
        return self._bits

    def unpack(self, bits: tf.Tensor) -> list[tf.Tensor]:
        return [
            tf.reshape(
                tf.bitcast(piece, tf.float32) if spec.dtype == tf.float32 else tf.cast(piece, spec.dtype), spec.shape
            )
            for piece, spec in zip(tf.split(bits, self._sizes), self._specs, strict=True)
        ]


def _aligned_zeros(size: int) -> np.ndarray:
    """TensorFlow borrows only memory that starts at a multiple of 64 bytes."""
    spare = np.zeros(size + _ALIGNMENT // 4, np.int32)
    start = -spare.ctypes.data % _ALIGNMENT // 4
    return spare[start : start + size]
