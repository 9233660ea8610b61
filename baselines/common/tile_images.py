"""Several pictures as one."""

import math

import numpy as np
from numpy.typing import ArrayLike

from baselines._errors import UsageError

__all__ = ["tile_images"]


def tile_images(img_nhwc: ArrayLike) -> np.ndarray:
    """Lay N pictures out row by row in a grid of ⌈√N⌉ rows. Cells that are left over are black."""
    try:
        images = np.asarray(img_nhwc)
    except ValueError:
        raise UsageError("The pictures have different sizes, so they can't be tiled. Give them one size.") from None
    if images.ndim != 4 or not len(images):
        raise UsageError(f"Expected pictures of shape (N, height, width, channels), but got {images.shape}.")
    count, height, width, channels = images.shape
    rows = math.ceil(math.sqrt(count))
    columns = math.ceil(count / rows)
    grid = np.zeros((rows * height, columns * width, channels), images.dtype)
    for index, image in enumerate(images):
        row, column = divmod(index, columns)
        grid[row * height : (row + 1) * height, column * width : (column + 1) * width] = image
    return grid
