"""QR-DQN's network and loss."""

from typing import Any

from baselines._distributional.model import DistributionalModel, ReturnNetwork
from baselines._distributional.quantiles import midpoints, quantile_losses
from baselines._replay.store import Transitions
from baselines._tensor.backend import tf


class Model(DistributionalModel):
    """What `qrdqn.learn` returns."""

    _name = "qrdqn"
    _shaping = ("num_quantiles",)

    def _make_network(self, **keywords: Any) -> ReturnNetwork:
        return ReturnNetwork(**keywords, shape=(self._settings["num_quantiles"],))

    def _losses(self, outputs: tf.Tensor, next_outputs: tf.Tensor, batch: Transitions, draw: Any) -> tf.Tensor:
        return quantile_losses(outputs, midpoints(outputs.shape[1]), next_outputs, batch, self._settings["kappa"])
