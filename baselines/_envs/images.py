"""Which observations are images, and how a convolutional network reads them."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from gymnasium import Space, spaces

from baselines._envs.spaces import channel_axis, is_image, meant_bounds
from baselines._errors import UsageError

_SMALLEST_SIDE = 5
_LARGEST_GRID = 20
_SMALLEST_UNPADDED = 36


class Image(NamedTuple):
    """One image in a network's input. A stock network maps `low` to 0 and `high` to 1."""

    shape: tuple[int, ...]
    start: int = 0
    """Its place in a flat row."""
    low: float = 0.0
    high: float = 255.0
    has_channels_first: bool = False
    is_bytes: bool = True

    @classmethod
    def of(cls, space: spaces.Box, start: int = 0) -> "Image":
        """Values without bounds pass as they are."""
        lows, highs = meant_bounds(space)
        low, high = float(lows.min()), float(highs.max())
        if not 0 < high - low < math.inf:
            low, high = 0.0, 1.0
        return cls(space.shape, start, low, high, channel_axis(space.shape) == 0, is_image(space))

    @property
    def end(self) -> int:
        return self.start + math.prod(self.shape)

    @property
    def sides(self) -> Sequence[int]:
        return self.shape[1:] if self.has_channels_first else self.shape[:2]

    def standardized(self) -> "Image":
        """What comes out of a normaliser, which lets bytes pass. The rest needs no further scaling."""
        return self if self.is_bytes else self._replace(low=0.0, high=1.0)


def stored_images(states: Sequence[dict[str, Any]], row_size: int) -> list[Image]:
    with contextlib.suppress(TypeError, LookupError, ValueError):
        images = [Image(**{**state, "shape": tuple(map(int, state["shape"]))}) for state in states]
        edges = [0, *(edge for image in images for edge in (image.start, image.end)), row_size]
        if edges == sorted(edges) and all(min(image.shape) > 0 and image.low < image.high for image in images):
            return images
    raise UsageError("The model is damaged: its images don't fit its observations. Use another copy.")


def byte_images(shapes: Sequence[tuple[int, ...]]) -> list[Image]:
    """Those from 0 to 255 with which a row starts."""
    return [Image(shape, sum(map(math.prod, shapes[:index]))) for index, shape in enumerate(shapes)]


def looks_like_image(space: Space) -> bool:
    """Three axes, and either bytes or a size at which convolutions have something to find."""
    if not (isinstance(space, spaces.Box) and len(space.shape) == 3 and all(space.shape)):
        return False
    return is_image(space) or has_room_for_convolutions(space.shape)


def has_room_for_convolutions(shape: Sequence[int]) -> bool:
    return min(_sides(shape)) >= _SMALLEST_SIDE


def stacking_axis(space: Any, frames: int) -> int:
    """That of the channels, as long as the stack's shape still shows which that is. Otherwise the last."""
    return 0 if looks_like_image(space) and channel_axis((space.shape[0] * frames, *space.shape[1:])) == 0 else -1


def network_for(image_shapes: Sequence[Sequence[int]]) -> str:
    if not image_shapes:
        return "mlp"
    return "cnn_grid" if all(max(_sides(shape)) <= _LARGEST_GRID for shape in image_shapes) else "cnn"


def cnn_options_for(image_shapes: Sequence[Sequence[int]]) -> dict[str, Any]:
    """What the network cnn needs, beyond its defaults, to take such images."""
    options = {}
    if image_shapes and all(channel_axis(shape) == 0 for shape in image_shapes):
        options["data_format"] = "NCHW"
    if any(min(_sides(shape)) < _SMALLEST_UNPADDED for shape in image_shapes):
        options["pad"] = "SAME"
    return options


def _sides(shape: Sequence[int]) -> Sequence[int]:
    return shape[1:] if channel_axis(shape) == 0 else shape[:2]
