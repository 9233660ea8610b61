"""A network's convolutions as a model of their own, and the weights that pre-training left for them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._envs.images import Image
from baselines._errors import UsageError
from baselines._networks.convolutions import Cut, cut_after_convolutions
from baselines._tensor.backend import keras
from baselines._tensor.recurrent import Recurrent


def convolutions_of(torso: Any) -> Any:
    """The part of a `Network.torso` from the observations to the last feature map, with the same weights.

    The maps of several images are joined along their channels.
    """
    cut = _cut(torso)
    if len({tuple(found.shape[:-1]) for found in cut.maps}) > 1:
        raise UsageError("The observations have images of several sizes. Give them one size, or keep only one.")
    return keras.Model(cut.inputs[0], keras.ops.concatenate(cut.maps, axis=-1) if cut.maps[1:] else cut.maps[0])


def encoder_layers(torso: Any) -> Any:
    """A model with the layers of `convolutions_of`, in the same order, for images of any sizes."""
    cut = _cut(torso)
    return keras.Model(cut.inputs, cut.maps)


def other_columns(images: Sequence[Image], size: int) -> list[slice]:
    """The stretches of a flat observation that are no image."""
    edges = zip([0, *(image.end for image in images)], [*(image.start for image in images), size], strict=True)
    return [slice(start, end) for start, end in edges if start < end]


def row_encoder(on_parts: Any, images: Sequence[Image], shape: tuple[int, ...]) -> Any:
    """From observations to rows: the flat feature map of each image, and then the other columns.

    `on_parts` is a model from `NetworkChoice.build_on_parts`.
    """
    cut, obs = _cut_for_sharing(on_parts, images), keras.Input(shape, dtype="float32")
    parts, others = [obs], []
    if len(shape) == 1:
        parts = [keras.ops.reshape(obs[:, image.start : image.end], (-1, *image.shape)) for image in images]
        others = [obs[:, columns] for columns in other_columns(images, shape[0])]
    maps = keras.tree.flatten(keras.Model(cut.inputs[: len(images)], cut.maps)(_one_or_all(parts)))
    pieces = [*(keras.layers.Flatten("channels_last")(found) for found in maps), *others]
    return keras.Model(obs, keras.ops.concatenate(pieces, axis=1) if pieces[1:] else pieces[0])


def after_encoder(on_parts: Any, images: Sequence[Image], visible: np.ndarray | None) -> Any:
    """The rest of such a model, for those rows. A critic's end in the action. `visible` is by column of observation."""
    cut = _cut_for_sharing(on_parts, images)
    sources = [*cut.maps, *cut.inputs[len(images) :]]
    sizes = [math.prod(tensor.shape[1:]) for tensor in sources]
    try:
        rest = keras.Model(_one_or_all(sources), cut.features) if cut.features is not sources[0] else None
    except ValueError as error:
        raise _cannot_share() from error
    seen = rows = keras.Input((sum(sizes),), dtype="float32")
    if visible is not None:
        of_maps = np.repeat([visible[image.start] for image in images], sizes[: len(images)])
        of_others = [visible[columns] for columns in other_columns(images, len(visible))]
        seen = keras.layers.Rescaling(np.concatenate([of_maps, *of_others]), dtype="float32")(rows)
    if rest is None:
        return keras.Model(rows, keras.layers.Identity()(seen))
    pieces = keras.ops.split(seen, np.cumsum(sizes)[:-1].tolist(), axis=1) if sizes[1:] else [seen]
    shaped = [keras.ops.reshape(piece, (-1, *x.shape[1:])) for piece, x in zip(pieces, sources, strict=True)]
    return keras.Model(rows, rest(_one_or_all(shaped)))


def _cut(torso: Any) -> Cut:
    cut = cut_after_convolutions(torso.torso if isinstance(torso, Recurrent) else torso)
    if not cut.maps:
        raise UsageError(
            "An encoder is made of a network's convolutions, and this one has none. It takes observations with "
            "images, and a network such as pixel_cnn or cnn."
        )
    return cut


def _cut_for_sharing(on_parts: Any, images: Sequence[Image]) -> Cut:
    if len((cut := _cut(on_parts)).maps) != len(images):
        raise _cannot_share()
    return cut


def _one_or_all(tensors: list[Any]) -> Any:
    return tensors if tensors[1:] else tensors[0]


def _cannot_share() -> UsageError:
    return UsageError(
        "The network's later layers read more than its last feature map, so its convolutions can't be shared. Set "
        "shared_encoder to false."
    )
