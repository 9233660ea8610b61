"""Two critics with a target each, and the models of TD3 and SAC as far as they agree."""

from typing import Any

from baselines._envs.spec import EnvSpec
from baselines._replay.store import Transitions
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import variables_of, with_actions
from baselines._tensor.optimizers import Adam
from baselines._tensor.unit_actor import UnitActorModel


def wide_by_default(network: Any, options: dict[str, Any]) -> NetworkChoice:
    """`network`, where an mlp has the two layers of 256 ReLUs of the papers unless `options` differ."""
    return NetworkChoice(network, ({"num_hidden": 256, "activation": "relu"} if network == "mlp" else {}) | options)


def critic_loss(values: tf.Tensor, batch: Transitions, next_values: tf.Tensor) -> tf.Tensor:
    """The sum of the critics' mean squared errors. `values` is [critic, row]."""
    targets = tf.stop_gradient(batch.returns + batch.discounts * next_values)
    return tf.reduce_sum(tf.reduce_mean(tf.square(values - targets), axis=1))


class TwinCriticModel(UnitActorModel):
    """The actor has `outputs_per_action` outputs for each dimension of the action, which runs from -1 to 1."""

    _torso_count = 5

    def __init__(
        self,
        algorithm: str,
        interface: EnvSpec,
        network: NetworkChoice,
        comm: Any,
        settings: State,
        outputs_per_action: int,
    ) -> None:
        super().__init__(algorithm, interface, network, comm, settings)
        size = self._unit.size
        self._actor_network = self._networks["actor"] = self._with_head(keras.layers.Dense(outputs_per_action * size))
        # Normalised rewards are small, and bootstrapping would keep a larger random start alive for long.
        scales_rewards = interface.normalizer is not None and interface.normalizer.ret_rms is not None
        start = keras.initializers.VarianceScaling(1e-4) if scales_rewards else "glorot_uniform"
        self._critics, self._target_critics = (
            [self._with_head(keras.layers.Dense(1, kernel_initializer=start), size) for _ in "12"] for _ in "12"
        )
        for number, (critic, target) in enumerate(zip(self._critics, self._target_critics, strict=True), 1):
            self._networks |= {f"critic_{number}": critic, f"target_critic_{number}": target}
        self._move_targets()
        self._actor_adam = self._parts["actor_optimizer"] = Adam(variables_of(self._actor_network))
        self._critic_adam = self._parts["critic_optimizer"] = Adam(variables_of(*self._critics))
        self._value_with(lambda inputs, actions: tf.reduce_min(self._values(self._critics, inputs, actions), axis=0))

    def _values(self, critics: list[Any], inputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """[critic, row]."""
        joined = with_actions(inputs, actions)
        return tf.stack([critic(joined)[:, 0] for critic in critics])
