"""A run's images, split into those that are trained on and those that are held out."""

import zlib
from collections.abc import Sequence

import numpy as np

from baselines import kit

from .augmentations import Augmentations, Batch
from .coding import Coding, describe
from .reading import Source


class Dataset:
    """The last `share` of each source is held out.

    With `are_apart`, the first source is the one to be modelled, and the others are only trained on.
    """

    def __init__(self, sources: Sequence[Source], coding: Coding, share: float, are_apart: bool) -> None:
        self.coding, self.images = coding, np.concatenate([coding.encode(source) for source in sources])
        sizes = [len(source.images) for source in sources]
        targets = sizes[:1] if are_apart else sizes
        share = share and max(share, 1 / max(targets))
        self.training, self.held_out = kit.split_from_end(targets, share, max(source.gap for source in sources))
        if not len(self.training):
            raise kit.UsageError(
                f"Holding out {len(self.held_out):,} of {sum(targets):,} images leaves none to train on. Give more "
                "images, or lower validation_fraction, even to 0."
            )
        others = np.split(np.arange(len(self.images)), np.cumsum(sizes)[:-1])[1:] if are_apart else []
        self._pools, self._are_apart = [self.training, *others], are_apart

    def batch(self, size: int, augmentations: Augmentations, is_conditional: bool, rng: np.random.Generator) -> Batch:
        choices = augmentations.choose(size, rng)
        pools = [self.training] * size
        if self._are_apart:  # a model that goes on may know more sources than there are now
            choices[:, 0] = rng.integers(len(self._pools), size=size)
            pools = [self._pools[index] for index in choices[:, 0]]
        places = rng.integers([len(pool) for pool in pools])
        images = self.images[[pool[place] for pool, place in zip(pools, places, strict=True)]]
        batch = augmentations.apply(images, choices, rng)
        return batch if is_conditional else augmentations.identity(batch.tokens)

    def spread_over(self, rows: np.ndarray, most: int) -> np.ndarray:
        """The images of evenly spaced `rows`."""
        return self.images[rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]]

    def brightest(self) -> int:
        """The highest value in any image, in the units of samples."""
        return int(self.coding.decode(np.full(self.coding.shape, self.images.max())).max())

    def fingerprint(self) -> str:
        """Tells these images from others, wherever their file is."""
        return f"{len(self.images):,} images with the checksum {zlib.crc32(self.images.data):08x}"

    def summary(self) -> list[str]:
        shape, original = self.coding.shape, self.coding.original
        lines = [
            f"Images: {sum(map(len, self._pools)):,} to train on and {len(self.held_out):,} held out, of "
            f"{describe(shape)} and {self.coding.levels} levels."
        ]
        if tuple(shape) != tuple(original):
            lines.append(
                f"They were shrunk from {original[0]}x{original[1]}. image_size={max(original[:2])} keeps that size."
            )
        return lines
