"""A sheet of images as one PNG file."""

import math
from pathlib import Path

import cv2
import numpy as np

_SHORTEST_SIDE, _BORDER = 96, 2


def write_picture(file: Path, images: np.ndarray, white: int) -> None:
    """Three channels are red, green and blue. Any other number, such as stacked frames, stand side by side in grey."""
    images = np.rint(images * (255 / max(white, 1))).clip(max=255).astype(np.uint8)
    if images.shape[-1] != 3:
        images = np.concatenate(list(np.moveaxis(images, -1, 0)), axis=2)[..., None]
    zoom, columns = math.ceil(_SHORTEST_SIDE / images.shape[1]), math.ceil(math.sqrt(len(images)))
    margins = [(0, -len(images) % columns), (_BORDER, _BORDER), (_BORDER, _BORDER), (0, 0)]
    tiles = np.pad(images.repeat(zoom, 1).repeat(zoom, 2), margins, constant_values=128)
    sheet = np.vstack([np.hstack(list(row)) for row in np.split(tiles, len(tiles) // columns)])
    file.write_bytes(cv2.imencode(".png", np.ascontiguousarray(sheet[..., ::-1]))[1].tobytes())
