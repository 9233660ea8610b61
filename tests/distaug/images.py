"""Small synthetic images, for the tests and for benchmarks/distaug.py."""

import numpy as np


def shapes(count, rng, side=8):
    """A filled box, a frame or a cross, of any size and place. Figure and ground each have one of 16 levels."""
    images = np.empty((count, side, side), np.uint8)
    for image in images:
        height, width = rng.integers(3, side - 1, 2)
        top, left = rng.integers(side - height + 1), rng.integers(side - width + 1)
        ground, figure, kind = rng.integers(6), rng.integers(8, 16), rng.integers(3)
        image[:] = ground
        box = image[top : top + height, left : left + width]
        if kind == 2:
            box[height // 2], box[:, width // 2] = figure, figure
        else:
            box[:] = figure
            box[1:-1, 1:-1] = ground if kind else figure
    return images


def dark(count, rng, side=8):
    """Noise in the lowest 4 of 16 levels."""
    return rng.integers(4, size=(count, side, side), dtype=np.uint8)


def share_of_dark(images):
    return float((images.mean(axis=(1, 2, 3)) < 7.5).mean())
