"""Two critics with a target each, and the models of TD3 and SAC as far as they agree."""

from abc import abstractmethod
from typing import Any

import numpy as np

from baselines._envs.interface import EnvInterface
from baselines._envs.unit_actions import UnitActions
from baselines._replay.store import Transitions
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import NetworkModel, move_towards, variables_of, with_actions
from baselines._tensor.optimizers import Adam


def wide_by_default(network: Any, options: dict[str, Any]) -> NetworkChoice:
    """`network`, where an mlp has the two layers of 256 ReLUs of the papers unless `options` differ."""
    return NetworkChoice(network, ({"num_hidden": 256, "activation": "relu"} if network == "mlp" else {}) | options)


def critic_loss(values: tf.Tensor, batch: Transitions, next_values: tf.Tensor) -> tf.Tensor:
    """The sum of the critics' mean squared errors. `values` is [critic, row]."""
    targets = tf.stop_gradient(batch.returns + batch.discounts * next_values)
    return tf.reduce_sum(tf.reduce_mean(tf.square(values - targets), axis=1))


class TwinCriticModel(NetworkModel):
    """The actor has `outputs_per_action` outputs for each dimension of the action, which runs from -1 to 1."""

    def __init__(
        self,
        algorithm: str,
        interface: EnvInterface,
        network: NetworkChoice,
        comm: Any,
        settings: State,
        outputs_per_action: int,
    ) -> None:
        self._unit = UnitActions(interface.actions, algorithm)
        super().__init__(algorithm, interface, network, comm, settings)
        size = self._unit.size
        self._actor_network = self._networks["actor"] = self._with_head(keras.layers.Dense(outputs_per_action * size))
        self._critics, self._target_critics = (
            [self._with_head(keras.layers.Dense(1), size) for _ in "12"] for _ in "12"
        )
        for number, (critic, target) in enumerate(zip(self._critics, self._target_critics, strict=True), 1):
            move_towards(target, critic)
            self._networks |= {f"critic_{number}": critic, f"target_critic_{number}": target}
        self._actor_adam = self._parts["actor_optimizer"] = Adam(variables_of(self._actor_network))
        self._critic_adam = self._parts["critic_optimizer"] = Adam(variables_of(*self._critics))
        encoder = interface.observations
        self._graph_values = compile_for_any_batch(
            lambda inputs, actions: tf.reduce_min(self._values(self._critics, inputs, actions), axis=0),
            tf.TensorSpec((None, *encoder.shape), encoder.dtype),
            tf.TensorSpec((None, size)),
        )

    def step(self, observation: Any, **extra_feed: Any) -> tuple[np.ndarray, None, None, None]:
        """Batched, exploring actions within the env's bounds, for observations as the training env gives them."""
        outputs = self._graph_outputs(self._interface.observations.encode(observation))
        return self._unit.to_env(self._unit_actions(self._rng, outputs)), None, None, None

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        """The lower of the critics' values for the deterministic action."""
        inputs = self._interface.observations.encode(ob)
        return self._graph_values(inputs, self._unit_actions(None, self._graph_outputs(inputs)))

    @abstractmethod
    def _unit_actions(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        """From the actor's outputs to actions from -1 to 1. With `rng`, they explore."""

    def _explore(self, inputs: np.ndarray, rng: np.random.Generator, at_random: bool) -> np.ndarray:
        return self._unit.uniform(rng, len(inputs)) if at_random else self._unit_actions(rng, self._outputs(inputs))

    def _choose(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        return self._unit.stretched(self._unit_actions(rng, outputs))

    def _values(self, critics: list[Any], inputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """[critic, row]."""
        joined = with_actions(inputs, actions)
        return tf.stack([critic(joined)[:, 0] for critic in critics])

    def _move_target_critics(self) -> None:
        for target, critic in zip(self._target_critics, self._critics, strict=True):
            move_towards(target, critic, self._settings["tau"])
