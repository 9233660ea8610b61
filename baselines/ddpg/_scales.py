"""The running statistics by which DDPG standardises observations and returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._mpi.communicator import Communicator
from baselines._tensor.backend import keras, tf
from baselines._tensor.gradients import RankMean
from baselines._tensor.layers import Standardize
from baselines.common.mpi_running_mean_std import RunningMeanStd

_LEAST_STD = 0.1


class InputScale:
    """`moments` grow as steps are stored, and `layer` takes them over at each update. Pixels pass unchanged."""

    def __init__(self, interface: EnvSpec, communicator: Communicator) -> None:
        shape, self._communicator = interface.observations.shape, communicator
        self._pixels = interface.observations.leading_pixels
        self.moments = RunningMeanStd(shape=(shape[0] - self._pixels, *shape[1:]))
        self.layer: Any = Standardize(self._pixels)
        self.layer.build(tf.TensorShape([None, *shape]))

    @staticmethod
    def has_work(interface: EnvSpec) -> bool:
        """Networks scale pixels themselves, and what `VecNormalize` has standardised isn't standardised again."""
        return not (interface.observations.is_all_pixels or interface.normalizes_observations)

    def observe(self, inputs: Sequence[np.ndarray]) -> None:
        """All ranks call this together, each with its own batches."""
        self.moments._update_with(self._communicator, np.concatenate(inputs)[:, self._pixels :])

    def current(self) -> tuple[np.ndarray, np.ndarray]:
        return self.moments.mean.astype(np.float32), self.moments.std.astype(np.float32)


class ReturnScale(keras.layers.Layer):
    """The moments of all the critic's targets so far. They change at each gradient step, so they are weights."""

    def __init__(self) -> None:
        super().__init__()
        start = RunningMeanStd()
        self._moments = [
            self.add_weight((), keras.initializers.Constant(float(value)), "float64", trainable=False)
            for value in (start.mean, start.var, start.count)
        ]

    def mean_and_std(self) -> tuple[tf.Tensor, tf.Tensor]:
        mean, variance = (tf.cast(weight.value, tf.float32) for weight in self._moments[:2])
        return mean, tf.maximum(tf.sqrt(variance), _LEAST_STD)

    def observe(self, targets: tf.Tensor, mean_over_ranks: RankMean, ranks: int) -> None:
        moments = RunningMeanStd()
        moments.mean, moments.var, moments.count = (weight.value.read_value() for weight in self._moments)
        centre = tf.cast(moments.mean, tf.float32)  # so that float32 squares lose nothing of the variance
        (powers,) = mean_over_ranks(tf.stack([tf.reduce_mean((targets - centre) ** power) for power in (1, 2)]))
        shift, square = tf.unstack(tf.cast(powers, tf.float64))
        variance = tf.maximum(square - shift * shift, 0)
        moments.update_from_moments(tf.cast(centre, tf.float64) + shift, variance, targets.shape[0] * ranks)
        for weight, value in zip(self._moments, (moments.mean, moments.var, moments.count), strict=True):
            weight.value.assign(value)


def preserve_outputs(head: Any, old: tuple[tf.Tensor, tf.Tensor], new: tuple[tf.Tensor, tf.Tensor]) -> None:
    """Pop-Art: change a dense layer so that its outputs mean under the `new` mean and deviation what they did."""
    (old_mean, old_std), (mean, std) = old, new
    head.kernel.value.assign(head.kernel.value * (old_std / std))
    head.bias.value.assign((head.bias.value * old_std + (old_mean - mean)) / std)
