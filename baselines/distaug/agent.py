"""The image model: its loss and update, and sampling and scoring with its averaged weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import tf

from .attention import KINDS, span
from .augmentations import Augmentations, Batch
from .coding import Coding
from .reading import Source, is_on_disk, read_sources
from .transformer import Transformer

_SCORED_AT_ONCE, _DRAWN_AT_ONCE = 2**12, 2**18  # subpixels
_WIDTHS_HELD, _COPIES_HELD = 20, 3  # the activations of a block, and the copies of scores or logits in a step
_BYTES_PER_WEIGHT = 28  # itself, its average, its gradient, Adam's moments, and the copies of a step


class Agent:
    """`learn` describes the settings. `coding` has the fields of a `Coding`, and `sources` counts the datasets."""

    shaping = ("layers", "width", "heads", "attention", "levels", "augmentations", "num_orders")
    kept = ("image_size", "dropout", "conditional")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        coding: dict[str, Any],
        layers: int,
        width: int,
        heads: int,
        attention: Sequence[str],
        levels: int,
        augmentations: Sequence[str],
        num_orders: int = 4,
        sources: int = 1,
        dropout: float = 0.0,
        max_grad_norm: float | None = None,
        image_size: int | None = None,
        conditional: bool = True,
    ) -> None:
        self.coding, kinds = Coding(**coding), kinds_of_layers(attention, layers)
        if width % (2 * heads):
            raise kit.UsageError(
                f"Queries and keys have half the width, so {heads} heads need a multiple of {2 * heads}, not {width}. "
                "Change width or heads."
            )
        self.augmentations = Augmentations(augmentations, self.coding.shape, levels, sources, num_orders)
        kit.use_all_cores()
        sizes = self.coding.shape, levels, self.augmentations.sizes, kinds, width, heads
        self.network, self.average = Transformer(*sizes, dropout), Transformer(*sizes)
        kit.polyak(self.average, self.network)
        self.optimizer = kit.Adam(self.network, max_grad_norm=max_grad_norm, decays_biases=False)
        self._bits = kit.compile_function(lambda batch: bits_per_dim(self.average, batch), xla=False)
        self._draw = kit.compile_function(self.average.draw, xla=False)

    def update(self, batch: Batch, lr: tf.Tensor, tau: tf.Tensor) -> kit.Metrics:
        with tf.GradientTape() as tape:
            bits = tf.reduce_mean(bits_per_dim(self.network, batch, training=True))
            loss = bits * math.log(2)
        metrics = self.optimizer.minimize(tape, loss, lr, {"loss": bits})
        kit.polyak(self.average, self.network, tau)
        return metrics

    @kit.checked
    def sample(self, count: kit.Count = 1, temperature: kit.Positive = 1.0, seed: kit.Seed | None = None) -> np.ndarray:
        """New images, as bytes of the shape (count, height, width, channels). A lower temperature gives tamer ones."""
        rng, length = np.random.default_rng(seed), self.average.length
        kit.check_memory(2 * count * length, f"{count:,} samples", "Draw fewer at a time.")
        size = math.ceil(count / math.ceil(count * length * len(self.average.blocks) / _DRAWN_AT_ONCE))
        noises = (rng.random((size, length), np.float32) for _ in range(0, count, size))
        return np.concatenate([self.coding.decode(self._draw(noise, temperature).T) for noise in noises])[:count]

    def score(self, images: Any, image_key: str | None = None) -> Any:
        """The bits per dimension of one image, or of each in a batch or in anything else that `learn` takes as data."""
        if is_on_disk(images) or isinstance(images, kit.Demonstrations | dict) or image_key is not None:
            return np.concatenate([self.bits(self.coding.encode(x)) for x in read_sources(images, image_key)])
        if (images := np.asarray(images)).dtype.kind not in "biuf" or not images.size:
            raise kit.UsageError("There are no images to score. Give an array of numbers, or a file of them.")
        batch, is_single = self.coding.arrange(images)
        bits = self.bits(self.coding.encode(Source("The array", batch)))
        return float(bits[0]) if is_single else bits

    def bits(self, coded: np.ndarray) -> np.ndarray:
        """`score` for images that are levels already."""
        size, found = max(1, _SCORED_AT_ONCE // self.average.length), [np.zeros(0, np.float32)]
        for first in range(0, len(coded), size):
            rows = np.arange(first, first + size).clip(max=len(coded) - 1)  # one shape, and so one trace
            found.append(self._bits(self.augmentations.identity(coded[rows])))
        return np.concatenate(found)[: len(coded)]


def bits_per_dim(network: Transformer, batch: Batch, training: bool = False) -> tf.Tensor:
    """For each image, the mean cross-entropy of its subpixels over ln 2."""
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch.tokens, network.logits(*batch, training))
    return tf.reduce_mean(losses, axis=1) / math.log(2)


def kinds_of_layers(attention: Sequence[str], layers: int) -> list[str]:
    for name in (name for name in attention or ["none"] if name not in KINDS):
        raise kit.UsageError(f"There is no attention {name!r}. Choose from {', '.join(KINDS)}.")
    if len(attention) > layers:
        raise kit.UsageError(f"attention names {len(attention)} layers, and layers is {layers}. Raise layers.")
    return [attention[index % len(attention)] for index in range(layers)]


def check_fits(coding: Coding, kinds: Sequence[str], width: int, heads: int, batch_size: int) -> None:
    """Refuse a gradient step that memory can't hold, before any weight is made."""
    length, row = math.prod(coding.shape), math.prod(coding.shape[1:])
    weights = (7 * width * len(kinds) + 2 * coding.levels) * width
    kit.check_memory(_BYTES_PER_WEIGHT * weights, f"Training {weights:,} weights", "Lower width or layers.")
    scores = heads * sum(span(kind, length, row) for kind in kinds)
    numbers = _WIDTHS_HELD * width * len(kinds) + _COPIES_HELD * (scores + coding.levels)
    fixes = ["Use local and strided attention, or lower" if "dense" in kinds else "Lower"]
    fixes += ["batch_size,"] * (batch_size > 1) + ["image_size, width or layers."]
    what = f"A gradient step on {batch_size:,} image{'s' * (batch_size > 1)} of {length:,} subpixels"
    kit.check_memory(4 * batch_size * length * numbers, what, " ".join(fixes))
