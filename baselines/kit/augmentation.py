"""Random changes to the images in a batch, which shouldn't change what an agent makes of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from baselines._entrance.spec import EnvSpec
from baselines._envs.images import Image
from baselines._errors import UsageError
from baselines._tensor.backend import tf
from baselines._tensor.compilation import Metrics
from baselines.kit.replay import Transitions

_PIXELS_PER_SHIFT = 21  # the papers shift 84 pixels by 4
_SHIFT_NOISE, _COLOR_NOISE = 2, 3


def random_shift(images: tf.Tensor, uniform: tf.Tensor, pad: int) -> tf.Tensor:
    """Move each of [batch, height, width, channels] by up to `pad` pixels, and repeat its edge into the gap.

    `uniform` is [batch, 2], from 0 to 1. At 0.5 an image stays where it is.
    """
    offsets = tf.minimum(tf.cast(uniform * (2 * pad + 1), tf.int32), 2 * pad) - pad
    for axis in (1, 2):
        side = images.shape[axis]
        sources = tf.clip_by_value(tf.range(side) + offsets[:, axis - 1, None], 0, side - 1)
        images = tf.gather(images, sources, axis=axis, batch_dims=1)
    return images


class Augmentation:
    """Shifts and tints the images in encoded observations. All frames and images of a row get the same change.

    Args:
        spec: That of the env.
        shift: The most pixels by which an image moves. None is one for each 21 of its side, if it is made of bytes.
        color: The most that is added to or taken from each colour, as a share of its range.
        views: Changed copies of each transition, for `before`.
    """

    def __init__(self, spec: EnvSpec, shift: int | None = 0, color: float = 0, views: int = 1) -> None:
        self.color, self.views = color, views
        self.pads = {image: _pad_for(image, shift) for image in spec.images()}
        self.is_on = bool(any(self.pads.values()) or color)
        if (shift or color) and not self.pads:
            raise UsageError(
                f"random_{'shift' if shift else 'color'} changes images, and the observations have none. Leave it out."
            )
        if views > 1 and not self.is_on:
            raise UsageError("All views would be the same. Set random_shift too, or leave out views.")

    def draw(self, rng: np.random.Generator, *shape: int) -> np.ndarray | None:
        """The noise for observations of this leading shape. None if nothing changes them."""
        return rng.random((*shape, _SHIFT_NOISE + _COLOR_NOISE), np.float32) if self.is_on else None

    def __call__(self, obs: tf.Tensor, noise: tf.Tensor | None) -> tf.Tensor:
        if noise is None:
            return obs
        if len(obs.shape) == 4:
            return self._changed(obs, noise, *self.pads)
        pieces, end = [], 0
        for image in self.pads:
            changed = self._changed(tf.reshape(obs[:, image.start : image.end], (-1, *image.shape)), noise, image)
            pieces += [obs[:, end : image.start], tf.reshape(changed, (-1, image.end - image.start))]
            end = image.end
        return tf.concat([*pieces, obs[:, end:]], axis=1)

    def before(self, update: Callable[..., Metrics]) -> Callable[..., Metrics]:
        """A step for `Run.compile_steps` that takes `draw(rng, steps, 2, views * rows)` after its batch.

        `update` gets the whole batch once for each view, with `obs` and `next_obs` changed apart from each other.
        """

        def step(batch: Transitions, noise: tf.Tensor | None, *others: Any, **keywords: Any) -> Metrics:
            if self.views > 1:
                batch = Transitions(*(None if x is None else tf.concat([x] * self.views, axis=0) for x in batch))
            if noise is not None:
                batch = batch._replace(obs=self(batch.obs, noise[0]), next_obs=self(batch.next_obs, noise[1]))
            return update(batch, *others, **keywords)

        return step

    def _changed(self, images: tf.Tensor, noise: tf.Tensor, image: Image) -> tf.Tensor:
        if image.has_channels_first:
            images = tf.transpose(images, (0, 2, 3, 1))
        if self.pads[image]:
            images = random_shift(images, noise[:, :_SHIFT_NOISE], self.pads[image])
        if self.color:
            channels = np.arange(images.shape[3])
            colors = channels % _COLOR_NOISE * (len(channels) % _COLOR_NOISE == 0)  # or else the frames are grey
            tint = (2 * tf.gather(noise, _SHIFT_NOISE + colors, axis=1) - 1) * self.color * (image.high - image.low)
            tinted = tf.cast(images, tf.float32) + tint[:, None, None]
            if image.is_bytes:
                tinted = tf.round(tf.clip_by_value(tinted, image.low, image.high))
            images = tf.cast(tinted, images.dtype)
        return tf.transpose(images, (0, 3, 1, 2)) if image.has_channels_first else images


def mean_of_views(values: tf.Tensor, views: int) -> tf.Tensor:
    """Give each view of a transition the mean over all its views. The rows are those of `Augmentation.before`."""
    return values if views == 1 else tf.concat([tf.add_n(tf.split(values, views)) / views] * views, axis=0)


def _pad_for(image: Image, shift: int | None) -> int:
    side = min(image.sides)
    if shift is None:
        return side // _PIXELS_PER_SHIFT if image.is_bytes else 0
    if 2 * shift >= side and shift:
        raise UsageError(f"random_shift={shift} would move half of an image of {side} pixels out of sight. Lower it.")
    return shift
