"""The images in an observation, wherever they lie there and whichever axis has their channels."""

from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import tf

_NO_SHIFT = np.float32(0.5)


class Images:
    """`shape` is (height, width, channels). Several images are joined along their channels."""

    def __init__(self, spec: kit.EnvSpec) -> None:
        self._images, self._is_in_row = spec.images(), len(spec.observations.shape) == 1
        self._is_normalized = spec.normalizes_observations
        sides = {tuple(image.sides) for image in self._images}
        if len(sides) != 1:
            raise kit.UsageError(
                f"An encoder learns from images of one size, and the observations are {spec.observation_space}. "
                f"{'Keep one of them.' if sides else 'Use an env with pixels.'}"
            )
        self.shape = (*sides.pop(), sum(image.shape[0 if image.has_channels_first else 2] for image in self._images))

    def pixels(self, obs: tf.Tensor) -> tf.Tensor:
        """[batch, *shape], from 0 to 1 within the space's bounds."""
        obs = tf.cast(obs, tf.float32)
        return tf.concat([self._pixels_of(image, obs) for image in self._images], -1)

    def _pixels_of(self, image: Any, obs: tf.Tensor) -> tf.Tensor:
        obs = tf.reshape(obs[:, image.start : image.end], (-1, *image.shape)) if self._is_in_row else obs
        obs = tf.transpose(obs, (0, 2, 3, 1)) if image.has_channels_first else obs
        if self._is_normalized and not image.is_bytes:  # all that is darker than usual is then negative
            return tf.sigmoid(obs)
        return (obs - image.low) / (image.high - image.low)


class ShiftedPairs:
    """The first and the last observation of each window, each shifted at random with some probability."""

    def __init__(self, spec: kit.EnvSpec, probability: float, pad: int | None) -> None:
        side = min(Images(spec).shape[:2])
        if pad and 2 * pad >= side:
            raise kit.UsageError(
                f"shift_pad={pad} would move half of an image of {side} pixels out of sight. Lower it."
            )
        pad = max(side // 21, int(side > 2)) if pad is None else pad  # 4 for 84 pixels
        self._probability, self._shift = probability, kit.Augmentation(spec, pad if probability else 0)

    def noise(self, rng: np.random.Generator, count: int) -> np.ndarray | None:
        if (noise := self._shift.draw(rng, count, 2)) is None:
            return None
        return np.where(rng.random((count, 2, 1)) < self._probability, noise, _NO_SHIFT)

    def __call__(self, obs: tf.Tensor, noise: Any) -> list[tf.Tensor]:
        pair = (self._shift(obs[:, end], None if noise is None else noise[:, end]) for end in (0, -1))
        return [tf.cast(one, tf.float32) for one in pair]
