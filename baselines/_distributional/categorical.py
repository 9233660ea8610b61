"""The network and the loss of C51 and Rainbow."""

from typing import Any

import numpy as np

from baselines._distributional.model import DistributionalModel, ReturnDistribution, ReturnNetwork
from baselines._replay.store import Transitions
from baselines._tensor.backend import tf
from baselines._tensor.categorical import cross_entropy, end_masses, make_atoms, mean_of, project


class CategoricalNetwork(ReturnNetwork):
    """Its outputs are the atoms' logits, so duelling comes before the softmax."""

    def __init__(self, atoms: np.ndarray, **keywords: Any) -> None:
        super().__init__(**keywords, shape=atoms.shape)
        self.atoms = atoms

    def means(self, outputs: Any) -> Any:
        return _softmax(outputs) @ self.atoms if self._ops is np else mean_of(outputs, self.atoms)

    def distribution(self, outputs: np.ndarray) -> ReturnDistribution:
        return ReturnDistribution(np.broadcast_to(self.atoms, outputs.shape).copy(), _softmax(outputs))


class CategoricalModel(DistributionalModel):
    _shaping = ("v_min", "v_max", "num_atoms")
    _max_priority = 100

    def _make_network(self, **keywords: Any) -> ReturnNetwork:
        return CategoricalNetwork(make_atoms(*(self._settings[name] for name in self._shaping)), **keywords)

    def _losses(self, outputs: tf.Tensor, next_outputs: tf.Tensor, batch: Transitions, draw: Any) -> tf.Tensor:
        targets = project(tf.nn.softmax(next_outputs), batch.returns, batch.discounts, self._online.atoms)
        return cross_entropy(outputs, targets)

    def _target_figures(self, next_outputs: tf.Tensor, batch: Transitions) -> tf.Tensor:
        return end_masses(tf.nn.softmax(next_outputs), batch.returns, batch.discounts, self._online.atoms)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
