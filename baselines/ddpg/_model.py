"""DDPG's networks, and its compiled update."""

import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._replay.store import Transitions
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.gradients import clip_norm, flat_gradient, flatten, unflatten
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import variables_of, with_actions
from baselines._tensor.optimizers import Adam
from baselines._tensor.unit_actor import UnitActorModel, noisy_tanh
from baselines.ddpg._exploration import NoiseScales, PerturbedActor
from baselines.ddpg._network import is_factory
from baselines.ddpg._scales import InputScale, ReturnScale, preserve_outputs
from baselines.ddpg.noise import AdaptiveParamNoiseSpec

_HEAD_BOUND = 0.003


class Model(UnitActorModel):
    """What `ddpg.learn` returns. Outside training, each call that explores draws its noise afresh."""

    def __init__(self, interface: EnvSpec, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        """`settings` are noise_type, the two normalize options, popart, critic_l2_reg, clip_norm and tau."""
        self._noise = NoiseScales.parse(settings["noise_type"])
        super().__init__(
            "ddpg", interface, network, comm, settings, ("normalize_observations", "normalize_returns", "popart")
        )
        size, encoder = self._unit.size, interface.observations
        self._standardizes_inputs = settings["normalize_observations"]
        self._actor_network, self._target_actor = self._with_target("actor", size)
        self._critic, self._target_critic = self._with_target("critic", 1, action_size=size)
        self._move_targets()
        self._actor_adam = self._parts["actor_optimizer"] = Adam(variables_of(self._actor_network))
        self._critic_adam = self._parts["critic_optimizer"] = Adam(variables_of(self._critic))

        self._input_scale: InputScale | None = None
        self._return_scale: ReturnScale | None = None
        acting_layers = [self._actor_network]
        if settings["normalize_observations"] and InputScale.has_work(interface):
            self._input_scale = InputScale(interface, self._communicator)
            self._networks["observation_scale"] = self._input_scale.layer
            self._parts["observation_moments"] = self._input_scale.moments
            acting_layers.insert(0, self._input_scale.layer)
        if settings["normalize_returns"]:
            self._return_scale = self._networks["return_scale"] = ReturnScale()
        self._act_with(acting_layers)

        self._parameter_noise = AdaptiveParamNoiseSpec(self._noise.parameter, self._noise.parameter)
        self._perturbed: PerturbedActor | None = None
        if self._noise.parameter:
            self._perturbed = PerturbedActor(acting_layers, encoder, self._mirror)
            self._parts["parameter_noise"] = self._parameter_noise

        self._compiled_steps = self._compile_steps(self._take_step)
        self._value_with(lambda inputs, actions: self._values(self._critic, self._standardized(inputs), actions))

    def step(  # type: ignore[override]
        self, obs: Any, apply_noise: bool = True, compute_Q: bool = True, **extra_feed: Any
    ) -> tuple[np.ndarray, np.ndarray | None, None, None]:
        """(actions, Q, None, None) for observations as the training env gives them.

        The actions run from -1 to 1, whatever the env's bounds. Q is `value(obs)` as a column.
        """
        inputs, rng = self._interface.observations.encode(obs), self._rng if apply_noise else None
        actions = self._unit_actions(rng, self._noisy_outputs(rng, inputs))
        values = self._state_values(inputs)[:, None] if compute_Q else None
        return actions.reshape(-1, *self._interface.actions.space.shape), values, None, None

    def _with_noise(self, forward: Callable[..., np.ndarray], rng: np.random.Generator | None) -> Any:
        return forward if rng is None else functools.partial(self._noisy_outputs, rng)

    def _noisy_outputs(self, rng: np.random.Generator | None, inputs: np.ndarray) -> np.ndarray:
        if rng is None or self._perturbed is None:
            return self._graph_outputs(inputs)
        return self._perturbed.outputs(inputs, self._perturbed.draw_offset(rng, self._parameter_noise.current_stddev))

    def _unit_actions(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        stddev = math.hypot(self._noise.normal, self._noise.ou)
        return noisy_tanh(rng if stddev else None, outputs, stddev)

    def _adapt_parameter_noise(self, inputs: np.ndarray, rng: np.random.Generator) -> float:
        """Returns how far a fresh perturbation moves the actions, on average over the ranks."""
        change = np.tanh(self._noisy_outputs(rng, inputs)) - np.tanh(self._outputs(inputs))
        distance = float(self._communicator.sum(np.sqrt([np.mean(np.square(change))]))[0]) / self._communicator.size
        self._parameter_noise.adapt(distance)
        return distance

    def _update(self, batches: Transitions, actor_lr: float, critic_lr: float) -> np.ndarray:
        """A gradient step for each of a stack of batches. Each row of the result is (actor's loss, critic's loss)."""
        return self._compiled_steps(batches, self._input_scale and self._input_scale.current(), actor_lr, critic_lr)

    def _take_step(self, batch: Transitions, input_moments: Any, actor_lr: tf.Tensor, critic_lr: tf.Tensor) -> Any:
        if self._input_scale is not None:
            self._input_scale.layer.adopt(*input_moments)
        inputs, next_inputs = self._standardized(batch.inputs), self._standardized(batch.next_inputs)
        next_values = self._values(self._target_critic, next_inputs, tf.tanh(self._target_actor(next_inputs)))
        targets = self._in_critic_units(batch.returns + batch.discounts * next_values)

        with tf.GradientTape() as critic_tape:
            errors = self._critic(with_actions(inputs, batch.actions))[:, 0] - targets
            critic_loss = tf.reduce_mean(tf.square(errors)) + self._weight_penalty()
        with tf.GradientTape() as actor_tape:
            actor_loss = -tf.reduce_mean(self._values(self._critic, inputs, tf.tanh(self._actor_network(inputs))))
        actor_gradient, critic_gradient, losses = self._mean_over_ranks(
            self._clipped_gradient(actor_tape, actor_loss, self._actor_adam.variables),
            self._clipped_gradient(critic_tape, critic_loss, self._critic_adam.variables),
            tf.stack([actor_loss, critic_loss]),
        )
        self._actor_adam.apply(actor_gradient, actor_lr)
        self._critic_adam.apply(critic_gradient, critic_lr)
        self._move_targets(self._settings["tau"])
        return losses

    def _standardized(self, inputs: tf.Tensor) -> tf.Tensor:
        inputs = tf.cast(inputs, tf.float32)
        return inputs if self._input_scale is None else self._input_scale.layer(inputs)

    def _values(self, critic: Any, standardized: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """In the units of the rewards."""
        outputs = critic(with_actions(standardized, actions))[:, 0]
        if self._return_scale is None:
            return outputs
        mean, std = self._return_scale.mean_and_std()
        return outputs * std + mean

    def _in_critic_units(self, targets: tf.Tensor) -> tf.Tensor:
        """With normalised returns, the statistics take in `targets` first."""
        if self._return_scale is None:
            return targets
        old = self._return_scale.mean_and_std()
        self._return_scale.observe(targets, self._mean_over_ranks, self._communicator.size)
        mean, std = self._return_scale.mean_and_std()
        for critic in (self._critic, self._target_critic) if self._settings["popart"] else ():
            preserve_outputs(critic.layers[-1], old, (mean, std))
        return (targets - mean) / std

    def _weight_penalty(self) -> Any:
        strength, hidden = self._settings["critic_l2_reg"], self._critic.layers[0].trainable_weights
        kernels = [weight.value for weight in hidden if weight.ndim > 1 and weight.name != "bias"]
        return strength * sum(map(tf.nn.l2_loss, kernels)) if strength else 0.0

    def _clipped_gradient(self, tape: tf.GradientTape, loss: tf.Tensor, variables: list[tf.Variable]) -> tf.Tensor:
        gradient, limit = flat_gradient(tape, loss, variables), self._settings["clip_norm"]
        if limit is None:
            return gradient
        return flatten([clip_norm(part, limit) for part in unflatten(gradient, variables)])

    def _with_target(self, name: str, outputs: int, action_size: int = 0) -> tuple[Any, Any]:
        near_zero = keras.initializers.RandomUniform(-_HEAD_BOUND, _HEAD_BOUND)
        network, target = (
            self._with_head(keras.layers.Dense(outputs, kernel_initializer=near_zero), action_size) for _ in range(2)
        )
        self._networks |= {name: network, f"target_{name}": target}
        return network, target

    @classmethod
    def _like(cls, saved: State, network: Any, value_network: Any) -> Self:
        return super()._like(saved, network() if is_factory(network, {}) else network, value_network)
