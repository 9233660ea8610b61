"""Pop-Art: learning values in normalised units (van Hasselt et al., 2016, arXiv:1602.07714)."""

from typing import Any

from baselines._storage.state_file import State
from baselines._tensor.backend import tf

STD_RANGE = (1e-2, 1e6)


def preserve_outputs(head: Any, old_mean: Any, old_std: Any, mean: Any, std: Any) -> None:
    """Rewrite a dense layer, so that `mean + std * head(x)` is what it was with the old mean and std."""
    kernel, bias = head.kernel.value, head.bias.value
    kernel.assign(kernel * (old_std / std))
    bias.assign((bias * old_std + (old_mean - mean)) / std)


class PopArt:
    """Moving moments of the targets of a dense layer, whose outputs are in the units that those moments give."""

    def __init__(self, head: Any) -> None:
        self._head = head
        # The variance is kept in place of the second moment, which in float32 would lose it beside a large mean.
        self.mean, self.variance, self.count = (tf.Variable(0.0, trainable=False) for _ in range(3))

    @property
    def std(self) -> tf.Tensor:
        return tf.where(self.count > 0, tf.clip_by_value(tf.sqrt(self.variance), *STD_RANGE), 1.0)

    def unnormalized(self, outputs: tf.Tensor) -> tf.Tensor:
        return self.mean + self.std * outputs

    def observe(self, mean: Any, variance: Any, rate: float) -> None:
        """Move towards a batch's moments, which all ranks must share. The unnormalised outputs stay as they are.

        The first 1 / rate batches count equally, after one of zeros, so that no unit of reward has to be forgotten.
        """
        old_mean, old_std = tf.identity(self.mean), self.std
        share, gap = tf.maximum(rate, 1 / (self.count + 2)), mean - old_mean
        self.variance.assign_add(share * (variance + (1 - share) * tf.square(gap) - self.variance))
        self.mean.assign_add(share * gap)
        self.count.assign_add(1.0)
        preserve_outputs(self._head, old_mean, old_std, self.mean, self.std)

    def get_state(self) -> State:
        return {name: float(getattr(self, name)) for name in ("mean", "variance", "count")}

    def set_state(self, state: State) -> None:
        for name in self.get_state():
            getattr(self, name).assign(state[name])

    def restart(self) -> None:
        """For a head from elsewhere, whose outputs are the values themselves."""
        self.set_state(dict.fromkeys(self.get_state(), 0.0))
