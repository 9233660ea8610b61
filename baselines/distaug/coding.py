"""From images as they were stored to the levels that the model predicts, and from those back to bytes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines import kit

from .reading import Source

USUAL_SUBPIXELS = 4096
"""Unless image_size is given, larger images are shrunk: with this many, a run takes minutes on a CPU."""
_NUMBERS_AT_ONCE = 2**22
_SLACK = 0.01  # resizing and rounding leave floats a little outside their range


class Coding(NamedTuple):
    """A model keeps that of its training images, so that it reads others alike."""

    original: Sequence[int]
    """Height, width and channels, as the data has them."""
    shape: Sequence[int]
    """As the model sees them."""
    levels: int
    white: int
    """255, or levels - 1 where the data was levels already."""
    float_range: Sequence[float] | None
    """Black and white in the data's floats."""

    @classmethod
    def of(cls, sources: Sequence[Source], levels: int, image_size: int | None) -> "Coding":
        images = sources[0].images
        original, (low, high) = images.shape[1:], _extremes(sources[0])
        float_range = _range_around(low, high, sources[0].name) if images.dtype.kind == "f" else None
        is_in_levels = all(_holds_levels(source, levels) for source in sources)
        return cls(
            original, _shrunk_shape(original, image_size), levels, levels - 1 if is_in_levels else 255, float_range
        )

    def encode(self, source: Source) -> np.ndarray:
        """Levels, as bytes of the model's shape."""
        images, (black, white) = source.images, self._range_of(source)
        if images.shape[1:] not in (tuple(self.original), tuple(self.shape)):
            raise kit.UsageError(
                f"{source.name} has images of {describe(images.shape[1:])}, and the model takes "
                f"{describe(self.original)}. Give all the same size and channels."
            )
        kit.check_memory(2 * len(images) * math.prod(self.shape), f"The images of {source.name}", "Use fewer.")
        coded, step = np.empty((len(images), *self.shape), np.uint8), max(1, _NUMBERS_AT_ONCE // images[0].size)
        for first in range(0, len(images), step):
            values = (images[first : first + step].astype(np.float32) - black) * (self.white / (white - black))
            values = np.rint(_shrunk(values, self.shape)).clip(0, self.white).astype(np.int32)
            coded[first : first + step] = values * self.levels // (self.white + 1)
        return coded

    def decode(self, tokens: np.ndarray) -> np.ndarray:
        """Bytes from 0 to `white`, which `encode` turns into the same levels again."""
        edges = np.ceil(np.arange(self.levels + 1) * (self.white + 1) / self.levels)
        values = np.rint(np.linspace(0, self.white, self.levels)).clip(edges[:-1], edges[1:] - 1)
        return values.astype(np.uint8)[tokens].reshape(-1, *self.shape)

    def arrange(self, images: np.ndarray) -> tuple[np.ndarray, bool]:
        """One image or several, with channels first, last or left out, as a batch. It also says if it was one."""
        for is_single in (True, False):
            batch = images[None] if is_single else images
            for height, width, channels in (self.original, self.shape):
                if batch.shape[1:] == (height, width, channels):
                    return batch, is_single
                if batch.shape[1:] == (height, width) and channels == 1:
                    return batch[..., None], is_single
                # A batch of one grey image has that shape too.
                if batch.shape[1:] == (channels, height, width) and not (is_single and channels == 1):
                    return np.moveaxis(batch, 1, -1), is_single
        raise kit.UsageError(
            f"The model takes images of {describe(self.original)}, not an array of the shape {images.shape}. "
            "Give one such image or a batch."
        )

    def _range_of(self, source: Source) -> Sequence[float]:
        kind, (low, high) = source.images.dtype.kind, _extremes(source)
        if kind == "b":
            return 0, 1
        if kind == "f":
            known = self.float_range
            is_in_units = 0 < high <= 1 and bool((source.images % 1).any())  # rather than nearly black bytes
            usual = known if known and _is_within(low, high, known) and not (is_in_units and known[1] > 1) else None
            if (found := usual or _range_around(low, high, source.name))[1] == 1:
                return found
        if low < -_SLACK * self.white or high > self.white * (1 + _SLACK * (kind == "f")) or (low < 0 and kind != "f"):
            raise kit.UsageError(
                f"{source.name} has values from {low:g} to {high:g}, and the model takes 0 to {self.white}. Scale them "
                "to that, or to floats from 0 to 1."
            )
        return 0, self.white


def describe(shape: Sequence[int]) -> str:
    return f"{shape[0]}x{shape[1]} pixels with {shape[2]} channel{'s' * (shape[2] != 1)}"


def _extremes(source: Source) -> tuple[float, float]:
    low, high = float(source.images.min()), float(source.images.max())
    if not math.isfinite(high - low):
        raise kit.UsageError(f"{source.name} holds a NaN or an infinity. Leave those images out.")
    return low, high


def _holds_levels(source: Source, levels: int) -> bool:
    images, high = source.images, _extremes(source)[1]
    if images.dtype.kind == "f":
        return 1 < high < levels < 256 and not (images % 1).any()
    return images.dtype.kind != "b" and high < levels


def _is_within(low: float, high: float, bounds: Sequence[float]) -> bool:
    slack = _SLACK * (bounds[1] - bounds[0])
    return bounds[0] - slack <= low and high <= bounds[1] + slack


def _range_around(low: float, high: float, name: str) -> Any:
    # Standardised images have a few units on both sides of 0, and mustn't pass for dark bytes.
    for bounds in ((0, 1), (-1, 1), (0, 255)):
        if _is_within(low, high, bounds) and (bounds[1] == 1 or low >= -_SLACK * high):
            return bounds
    raise kit.UsageError(
        f"{name} has floats from {low:g} to {high:g}. Scale them to lie from 0 to 1, from -1 to 1 or from 0 to 255."
    )


def _shrunk_shape(shape: Sequence[int], image_size: int | None) -> tuple[int, ...]:
    height, width, channels = shape
    longest = max(height, width)

    def with_side(side: int) -> tuple[int, ...]:
        return max(1, round(height * side / longest)), max(1, round(width * side / longest)), channels

    if image_size is not None:
        return with_side(min(image_size, longest))
    shapes = (with_side(longest // factor) for factor in range(1, longest + 1))
    return next((x for x in shapes if math.prod(x) <= USUAL_SUBPIXELS), with_side(1))


def _shrunk(images: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Each new pixel is the mean of the area that it covers."""
    for axis, new in ((1, shape[0]), (2, shape[1])):
        if (old := images.shape[axis]) != new:
            covered = np.clip(np.linspace(0, old, new + 1) - np.arange(old)[:, None], 0, 1)
            shares = (np.diff(covered) * new / old).astype(np.float32)
            images = np.moveaxis(np.tensordot(images, shares, (axis, 0)), -1, axis)
    return images
