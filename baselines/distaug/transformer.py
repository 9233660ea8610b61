"""The network that predicts each subpixel from those before it, for whole images at once or one draw at a time."""

import math
from collections.abc import Sequence
from typing import Any

from baselines.kit import keras, tf

from .attention import KINDS, from_ring, memory_of

MLP_FACTOR = 2


class Affine(keras.Layer):
    """A dense layer on rows of features. Its weights start with a deviation of `gain` over the root of `inputs`."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1) -> None:
        super().__init__()
        start = keras.initializers.RandomNormal(stddev=gain / math.sqrt(inputs)) if gain else "zeros"
        self.kernel, self.bias = self.add_weight((inputs, outputs), start), self.add_weight((outputs,), "zeros")

    def of(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(tf.matmul(x, self.kernel.value), self.bias.value)


class Norm(keras.Layer):
    """Layer normalisation, in fewer operations than Keras's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain, self.bias = self.add_weight((width,), "ones"), self.add_weight((width,), "zeros")

    def of(self, x: tf.Tensor) -> tf.Tensor:
        x -= tf.reduce_mean(x, -1, keepdims=True)
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-5) * self.gain.value + self.bias.value


class Block(keras.Layer):
    """Attention and an MLP, each on a normalised copy of the stream and added to it. Rows are positions."""

    def __init__(self, kind: str, width: int, heads: int, dropout: float, gain: float) -> None:
        super().__init__()
        self.kind, self.heads, self.sizes = kind, heads, (width // heads // 2, width // heads // 2, width // heads)
        self.attention_norm, self.to_heads = Norm(width), Affine(width, 2 * width)
        self.from_heads, self.mlp_norm = Affine(width, width, gain), Norm(width)
        self.hidden, self.from_hidden = Affine(width, MLP_FACTOR * width), Affine(MLP_FACTOR * width, width, gain)
        self.dropout = keras.layers.Dropout(dropout) if dropout else None

    def project(self, x: tf.Tensor, length: int) -> list[tf.Tensor]:
        """Queries, keys and values, as [batch, heads, length, features]. The first two have half the width."""
        joined = tf.reshape(self.to_heads.of(self.attention_norm.of(x)), (-1, length, self.heads, sum(self.sizes)))
        queries, keys, values = tf.split(tf.transpose(joined, (0, 2, 1, 3)), list(self.sizes), axis=-1)
        return [queries * self.sizes[0] ** -0.5, keys, values]

    def finish(self, x: tf.Tensor, attended: tf.Tensor, training: bool = False) -> tf.Tensor:
        def dropped(change: tf.Tensor) -> tf.Tensor:
            return self.dropout(change, training=True) if training and self.dropout else change

        x += dropped(self.from_heads.of(tf.reshape(tf.transpose(attended, (0, 2, 1, 3)), (-1, x.shape[-1]))))
        hidden = self.hidden.of(self.mlp_norm.of(x))
        return x + dropped(self.from_hidden.of(hidden * tf.sigmoid(1.702 * hidden)))  # GELU, in its quick form


class Transformer(keras.Layer):
    """For images of `shape`, which is (height, width, channels). `families` are the numbers of each one's choices."""

    def __init__(
        self,
        shape: Sequence[int],
        levels: int,
        families: Sequence[int],
        kinds: Sequence[str],
        width: int,
        heads: int,
        dropout: float = 0,
    ) -> None:
        super().__init__()
        self.length, self.row, self.levels, self.width = math.prod(shape), shape[1] * shape[2], levels, width

        def table(rows: int) -> Any:
            return self.add_weight((rows, width), keras.initializers.RandomNormal(stddev=width**-0.5))

        self.tokens, self.axes, self.starts = table(levels), list(map(table, shape)), list(map(table, families))
        self.blocks = [Block(kind, width, heads, dropout, gain=(2 * len(kinds) * width) ** -0.5) for kind in kinds]
        self.norm, self.head = Norm(width), Affine(width, levels, gain=0)

    def logits(self, tokens: tf.Tensor, places: tf.Tensor, choices: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Of each token, given those before it. `places` say where in the untransformed image each token was."""
        x = tf.concat([self._start(choices)[:, None], tf.gather(self.tokens.value, tokens[:, :-1])], axis=1)
        x = tf.reshape(x + tf.gather(self._coordinates(), places), (-1, self.width))
        for block in self.blocks:
            queries, keys, values = block.project(x, self.length)
            x = block.finish(x, KINDS[block.kind](queries, keys, values, self.row), training)
        return tf.reshape(self.head.of(self.norm.of(x)), (-1, self.length, self.levels))

    def draw(self, uniform: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
        """Untransformed images' tokens as [position, image], from uniform numbers as [image, position].

        Keys and values are computed once, and kept.
        """
        count, coordinates = uniform.shape[0], self._coordinates()
        layouts = [memory_of(block.kind, self.length, self.row) for block in self.blocks]

        def step(position: tf.Tensor, x: tf.Tensor, drawn: Any, memories: list[Any]) -> tuple[Any, ...]:
            x, kept = x + tf.gather(coordinates, position), []
            for block, memory, (rings, _) in zip(self.blocks, memories, layouts, strict=True):
                query, key, value = block.project(x, 1)
                attended, ring = from_ring(query, key, value, memory.read(position % rings), position // rings)
                kept.append(memory.write(position % rings, ring))
                x = block.finish(x, attended)
            below = tf.cumsum(tf.nn.softmax(self.head.of(self.norm.of(x)) / temperature), axis=-1)[:, :-1]
            is_passed = below <= tf.gather(uniform, position, axis=1)[:, None]
            token = tf.cast(tf.reduce_sum(tf.cast(is_passed, tf.float32), axis=-1), tf.int32)
            return position + 1, tf.gather(self.tokens.value, token), drawn.write(position, token), kept

        empty = [
            tf.TensorArray(tf.float32, rings).unstack(
                tf.zeros((rings, count, block.heads, slots, sum(block.sizes[1:])))
            )
            for block, (rings, slots) in zip(self.blocks, layouts, strict=True)
        ]
        start = self._start(tf.zeros((count, len(self.starts)), tf.int32))
        first = tf.constant(0), start, tf.TensorArray(tf.int32, self.length), empty
        return tf.while_loop(lambda at, *_: at < self.length, step, first, parallel_iterations=1)[2].stack()

    def _start(self, choices: tf.Tensor) -> tf.Tensor:
        vectors = [tf.gather(table.value, choices[:, index]) for index, table in enumerate(self.starts)]
        return sum(vectors, tf.zeros((tf.shape(choices)[0], self.width)))

    def _coordinates(self) -> tf.Tensor:
        rows, columns, channels = (table.value for table in self.axes)
        return tf.reshape(rows[:, None, None] + columns[:, None] + channels, (self.length, self.width))
