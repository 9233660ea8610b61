"""The families of transformations. In each, choice 0 is the identity."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines import kit

from .rand_augment import rand_augment

FAMILIES = (
    *("source", "randaugment", "inversion"),
    *("rotation", "half_turn", "transposition", "channel_order", "jigsaw", "random_order"),
)
"""In the order in which they apply. Those of the second line only move subpixels."""
_MOST_CHANNELS = 4


class Batch(NamedTuple):
    tokens: Any
    """[images, subpixels], in the order in which they are predicted."""
    places: Any
    """Where each was before the transformation."""
    choices: Any
    """[images, families]"""


class Augmentations:
    """The chosen families, for images of `shape`, which is (height, width, channels)."""

    def __init__(
        self, names: Sequence[str], shape: Sequence[int], levels: int, sources: int = 1, num_orders: int = 4
    ) -> None:
        for name in names:
            _check(name, shape, sources)
        self.names, self.shape, self.levels = [name for name in FAMILIES if name in names], tuple(shape), levels
        sizes = {"source": sources, "rotation": 4, "jigsaw": 24, "random_order": 1 + num_orders}
        sizes["channel_order"] = math.factorial(min(shape[2], _MOST_CHANNELS))
        self.sizes = [sizes.get(name, 2) for name in self.names]

    def choose(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.sizes, size=(count, len(self.sizes)), dtype=np.int32)

    def apply(self, images: np.ndarray, choices: np.ndarray, rng: np.random.Generator) -> Batch:
        """`images` hold levels. The source has had its effect already, on where they came from."""
        batch = self.identity(images)
        for tokens, places, chosen in zip(batch.tokens, batch.places, choices, strict=True):
            image, grid = tokens.reshape(self.shape), places.reshape(self.shape)
            for name, choice in zip(self.names, chosen, strict=True):
                if not choice or name == "source":
                    continue
                if name == "randaugment":
                    image = np.rint(rand_augment(image / (self.levels - 1), rng) * (self.levels - 1))
                elif name == "inversion":
                    image = self.levels - 1 - image
                else:
                    grid = _moved(grid, name, choice)
            places[:] = grid.ravel()
            tokens[:] = image.ravel()[places]
        return batch._replace(choices=choices)

    def identity(self, images: np.ndarray) -> Batch:
        tokens = images.reshape(len(images), -1).astype(np.int32)
        places = np.tile(np.arange(tokens.shape[1], dtype=np.int32), (len(images), 1))
        return Batch(tokens, places, np.zeros((len(images), len(self.sizes)), np.int32))


def usual_families(shape: Sequence[int]) -> list[str]:
    return ["rotation", "transposition"] if shape[0] == shape[1] else ["half_turn"]


def _moved(grid: np.ndarray, name: str, choice: int) -> np.ndarray:
    height, width, channels = grid.shape
    if name in ("rotation", "half_turn"):
        return np.rot90(grid, choice if name == "rotation" else 2)
    if name == "transposition":
        return grid.swapaxes(0, 1)
    if name == "channel_order":
        return grid[..., _permutation(channels, choice)]
    if name == "jigsaw":
        quarters = [quarter for half in np.split(grid, 2) for quarter in np.split(half, 2, axis=1)]
        shuffled = [quarters[index] for index in _permutation(4, choice)]
        return np.vstack([np.hstack(shuffled[:2]), np.hstack(shuffled[2:])])
    order = np.random.RandomState(choice).permutation(height * width)  # its stream is the same in every NumPy
    return grid.reshape(-1, channels)[order].reshape(grid.shape)


def _permutation(size: int, number: int) -> list[int]:
    return list(next(itertools.islice(itertools.permutations(range(size)), number, None)))


def _check(name: str, shape: Sequence[int], sources: int) -> None:
    height, width, channels = shape
    if name not in FAMILIES:
        raise kit.UsageError(
            f"There is no augmentation {name!r}.{kit.suggest(name, FAMILIES)} Choose from {', '.join(FAMILIES)}, "
            "or give none."
        )
    if name in ("rotation", "transposition") and height != width:
        raise kit.UsageError(f"{name} needs square images, and these are {height}x{width}. Use half_turn instead.")
    if name == "jigsaw" and (height % 2 or width % 2):
        raise kit.UsageError(f"jigsaw needs even sides, and the images are {height}x{width}. Leave it out.")
    if name == "channel_order" and not 1 < channels <= _MOST_CHANNELS:
        raise kit.UsageError(
            f"channel_order needs 2 to {_MOST_CHANNELS} channels, and the images have {channels}. Leave it out."
        )
    if name == "source" and sources < 2:
        raise kit.UsageError("source tells datasets apart, and data is only one. Give a list, or leave it out.")
