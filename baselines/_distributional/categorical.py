"""The network and the loss of C51 and Rainbow."""

from typing import Any, Self

import numpy as np

from baselines._distributional.model import DistributionalModel, ReturnDistribution, ReturnNetwork
from baselines._replay.store import Transitions
from baselines._tensor.backend import tf
from baselines._tensor.categorical import Atoms, cross_entropy, end_masses, mean_of, project
from baselines._tensor.numpy_network import Mirror


class CategoricalNetwork(ReturnNetwork):
    """Its outputs are the atoms' logits, so duelling comes before the softmax."""

    _atoms_view: np.ndarray

    def __init__(self, v_min: float | None, v_max: float | None, num_atoms: int, **keywords: Any) -> None:
        atoms = Atoms(v_min, v_max, num_atoms)
        super().__init__(**keywords, shape=(num_atoms,))
        self.atoms = self.parts["atoms"] = atoms

    def means(self, outputs: Any) -> Any:
        return _softmax(outputs) @ self._atoms_view if self._ops is np else mean_of(outputs, self.atoms.tensor())

    def distribution(self, outputs: np.ndarray) -> ReturnDistribution:
        return ReturnDistribution(np.broadcast_to(self.atoms.array(), outputs.shape).copy(), _softmax(outputs))

    def in_numpy(self, mirror: Mirror) -> Self | None:
        if twin := super().in_numpy(mirror):
            twin._atoms_view = self.atoms.array(mirror)
        return twin


class CategoricalModel(DistributionalModel):
    _shaping = ("v_min", "v_max", "num_atoms")
    _max_priority = 100

    def _make_network(self, **keywords: Any) -> ReturnNetwork:
        return CategoricalNetwork(*(self._settings[name] for name in self._shaping), **keywords)

    def _losses(self, outputs: tf.Tensor, next_outputs: tf.Tensor, batch: Transitions, draw: Any) -> tf.Tensor:
        return cross_entropy(outputs, project(*self._backup(next_outputs, batch)))

    def _target_figures(self, next_outputs: tf.Tensor, batch: Transitions) -> tf.Tensor:
        return end_masses(*self._backup(next_outputs, batch))

    def _backup(self, next_outputs: tf.Tensor, batch: Transitions) -> tuple[tf.Tensor, ...]:
        atoms, next_atoms = self._online.atoms.tensor(), self._target.atoms.tensor()
        return tf.nn.softmax(next_outputs), batch.returns, batch.discounts, atoms, next_atoms


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
