"""Q-networks that give whole distributions of returns, their policy, and quantile regression."""

from typing import Any, NamedTuple

import numpy as np

from baselines._entrance.spec import EnvSpec
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines.common.tf_util import huber_loss
from baselines.kit.q_learning import QNetwork, QPolicy


class ReturnDistribution(NamedTuple):
    """Returns and their probabilities, both [action, k] or [row, action, k]. Their product sums to the Q-value."""

    returns: np.ndarray
    probabilities: np.ndarray


class ReturnNetwork(QNetwork):
    """A `QNetwork` whose `outputs` are [row, action, k]: k equally likely returns, unless a subclass says otherwise."""

    def __call__(self, obs: Any, noise: Any = None, training: bool = False) -> Any:
        return self.means(self.outputs(self.features(obs, training), noise))

    def means(self, outputs: Any) -> Any:
        """The expected returns, for outputs [..., k]."""
        return self.ops.mean(outputs, axis=-1)

    def distribution(self, outputs: np.ndarray) -> ReturnDistribution:
        return ReturnDistribution(outputs, np.full_like(outputs, 1 / outputs.shape[-1]))


class ReturnPolicy(QPolicy):
    """The `QPolicy` of a `ReturnNetwork`, which also tells its distributions."""

    def __init__(self, spec: EnvSpec, online: ReturnNetwork) -> None:
        super().__init__(spec, online)
        self._whole_outputs = compile_for_any_batch(lambda obs: online.outputs(online.features(obs)), self.obs_spec)

    def distribution(self, obs: Any) -> ReturnDistribution:
        """(returns, probabilities): what each action's discounted return is believed to be.

        Args:
            obs: One raw observation or a batch, as for `predict`. Noisy layers use their means.
        """
        encoded, is_single = self.spec.encode_raw(obs)
        outputs = self._whole_outputs(encoded)
        return self.online.distribution(outputs[0] if is_single else outputs)


def midpoints(count: int) -> np.ndarray:
    """The middles of `count` equal shares of probability, [1, count]."""
    return (np.arange(count, dtype=np.float32)[None] + 0.5) / count


def quantile_losses(quantiles: tf.Tensor, taus: Any, targets: tf.Tensor, kappa: float) -> tf.Tensor:
    """Each row's quantile regression loss (Dabney et al., 2017, arXiv:1710.10044), quadratic up to `kappa`.

    It is the sum over `quantiles`, which are those at `taus`, of the mean over `targets`, which get no gradient.
    """
    errors = tf.stop_gradient(targets)[:, None, :] - quantiles[:, :, None]
    shares = tf.where(errors < 0, 1 - taus[:, :, None], taus[:, :, None])
    sizes = huber_loss(errors, kappa) if kappa else tf.abs(errors)
    return tf.reduce_sum(tf.reduce_mean(shares * sizes, axis=2), axis=1)
