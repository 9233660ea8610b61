"""RandAugment (Cubuk et al., 2020), for an image of any number of channels with values from 0 to 1.

Each operation takes a strength from -1 to 1.
"""

from collections.abc import Callable

import numpy as np

OPERATIONS_IN_A_ROW = 2


def rand_augment(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    for name in rng.choice(list(OPERATIONS), OPERATIONS_IN_A_ROW):
        image = np.clip(OPERATIONS[name](image, rng.uniform(-1, 1)), 0, 1)
    return image


def _stretched(image: np.ndarray, _: float) -> np.ndarray:
    low, spread = image.min((0, 1)), np.ptp(image, (0, 1))
    return np.where(spread > 0, (image - low) / np.maximum(spread, 1e-9), image)


def _equalized(image: np.ndarray, strength: float) -> np.ndarray:
    ranks = [np.searchsorted(np.sort(plane, None), plane, "right") for plane in np.moveaxis(image, -1, 0)]
    return np.where(np.ptp(image, (0, 1)) > 0, _stretched(np.stack(ranks, -1), strength), image)


def _posterized(image: np.ndarray, strength: float) -> np.ndarray:
    step = 2 ** round(4 * abs(strength))
    return np.rint(255 * image) // step * step / 255


def _blurred(image: np.ndarray) -> np.ndarray:
    padded = np.pad(image, [(1, 1), (1, 1), (0, 0)], "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1)).mean((-2, -1))


def _away_from(plain: np.ndarray | float, image: np.ndarray, strength: float) -> np.ndarray:
    return image + 0.9 * strength * (image - plain)


def _warped(
    image: np.ndarray, matrix: tuple[float, ...] = (1, 0, 0, 1), shift: tuple[float, float] = (0, 0)
) -> np.ndarray:
    """Each pixel comes from where `matrix` sends it, about the centre. Grey fills what lies outside."""
    sides = np.array(image.shape[:2])
    centre, pixels = (sides - 1) / 2, np.moveaxis(np.indices(image.shape[:2]), 0, -1)
    origins = np.rint((pixels - centre) @ np.reshape(matrix, (2, 2)).T + centre + sides * shift).astype(int)
    inside = np.clip(origins, 0, sides - 1)
    return np.where((inside == origins).all(-1, keepdims=True), image[inside[..., 0], inside[..., 1]], 0.5)


def _rotated(image: np.ndarray, strength: float) -> np.ndarray:
    cos, sin = np.cos(strength * np.pi / 6), np.sin(strength * np.pi / 6)
    return _warped(image, (cos, -sin, sin, cos))


OPERATIONS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "identity": lambda image, _: image,
    "autocontrast": _stretched,
    "equalize": _equalized,
    "posterize": _posterized,
    "solarize": lambda image, strength: np.where(image > 1 - abs(strength), 1 - image, image),
    "brightness": lambda image, strength: _away_from(0, image, strength),
    "contrast": lambda image, strength: _away_from(image.mean(), image, strength),
    "colour": lambda image, strength: _away_from(image.mean(-1, keepdims=True), image, strength),
    "sharpness": lambda image, strength: _away_from(_blurred(image), image, strength),
    "rotate": _rotated,
    "shear_x": lambda image, strength: _warped(image, (1, 0, 0.3 * strength, 1)),
    "shear_y": lambda image, strength: _warped(image, (1, 0.3 * strength, 0, 1)),
    "translate_x": lambda image, strength: _warped(image, shift=(0, 0.3 * strength)),
    "translate_y": lambda image, strength: _warped(image, shift=(0.3 * strength, 0)),
}
