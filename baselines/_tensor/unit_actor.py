"""Models whose actor gives actions from -1 to 1, which are stretched to the env's bounds."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._envs.unit_actions import UnitActions
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import NetworkModel


def noisy_tanh(rng: np.random.Generator | None, outputs: np.ndarray, deviation: float) -> np.ndarray:
    """A deterministic actor's actions. With `rng`, they get Gaussian noise."""
    if rng is None:
        return np.tanh(outputs)
    noise = deviation * rng.standard_normal(outputs.shape, np.float32)
    return np.minimum(np.maximum(np.tanh(outputs) + noise, -1), 1)


class UnitActorModel(NetworkModel):
    """A subclass makes the networks, and then calls `_value_with` and `_act_with`."""

    def __init__(
        self,
        algorithm: str,
        interface: EnvSpec,
        network: NetworkChoice,
        comm: Any,
        settings: State,
        shaping: Sequence[str] = (),
    ) -> None:
        self._unit = UnitActions(interface.actions, algorithm)
        super().__init__(algorithm, interface, network, comm, settings, shaping)

    def step(self, observation: Any, **extra_feed: Any) -> tuple[np.ndarray, None, None, None]:
        """Batched, exploring actions within the env's bounds, for observations as the training env gives them."""
        outputs = self._graph_outputs(self._interface.observations.encode(observation))
        return self._unit.to_env(self._unit_actions(self._rng, outputs)), None, None, None

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        """The critic's value for the deterministic action. Of two critics, the lower one's."""
        return self._state_values(self._interface.observations.encode(ob))

    def _state_values(self, inputs: np.ndarray) -> np.ndarray:
        return self._graph_values(inputs, self._unit_actions(None, self._graph_outputs(inputs)))

    @abstractmethod
    def _unit_actions(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        """From the actor's outputs to actions from -1 to 1. With `rng`, they explore."""

    def _value_with(self, values: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> None:
        """`values(inputs, actions)` gives one for each row."""
        self._graph_values = compile_for_any_batch(values, self._input_spec, tf.TensorSpec((None, self._unit.size)))

    def _explore(self, inputs: np.ndarray, rng: np.random.Generator, at_random: bool) -> np.ndarray:
        return self._unit.uniform(rng, len(inputs)) if at_random else self._unit_actions(rng, self._outputs(inputs))

    def _choose(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        return self._unit.stretched(self._unit_actions(rng, outputs))
