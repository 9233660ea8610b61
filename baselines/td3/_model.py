"""TD3's networks, and its compiled update."""

from typing import Any

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._replay.store import Transitions
from baselines._tensor.backend import keras, tf
from baselines._tensor.gradients import flat_gradient
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.twin_critics import TwinCriticModel, critic_loss
from baselines._tensor.unit_actor import noisy_tanh

_FIGURES = ("loss/critic_loss", "mean_q")


def smoothed(actions: tf.Tensor, noise: tf.Tensor, noise_clip: float) -> tf.Tensor:
    """Target policy smoothing, equation 14 of the paper."""
    return tf.clip_by_value(actions + tf.clip_by_value(noise, -noise_clip, noise_clip), -1, 1)


class Model(TwinCriticModel):
    """What `td3.learn` returns."""

    _torso_count = 6

    def __init__(self, interface: EnvSpec, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        """`settings` are tau, policy_delay, action_noise, target_noise and target_noise_clip, as in `learn`."""
        super().__init__("td3", interface, network, comm, settings, outputs_per_action=1)
        self._target_actor = self._networks["target_actor"] = self._with_head(keras.layers.Dense(self._unit.size))
        self._move_targets()
        self._act_with([self._actor_network])
        self._compiled_steps = self._compile_steps(self._take_step)

    def _unit_actions(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        return noisy_tanh(rng, outputs, self._settings["action_noise"])

    def _update(self, batches: Transitions, rng: np.random.Generator, lr: float) -> dict[str, float]:
        """A gradient step for each of a stack of batches. Returns the last one's figures."""
        noise = self._settings["target_noise"] * rng.standard_normal(batches.actions.shape, np.float32)
        return dict(zip(_FIGURES, self._compiled_steps((batches, noise), lr)[-1].tolist(), strict=True))

    def _take_step(self, sample: tuple[Transitions, tf.Tensor], lr: tf.Tensor) -> tf.Tensor:
        (batch, noise), settings = sample, self._settings
        next_actions = smoothed(tf.tanh(self._target_actor(batch.next_inputs)), noise, settings["target_noise_clip"])
        next_values = tf.reduce_min(self._values(self._target_critics, batch.next_inputs, next_actions), axis=0)
        with tf.GradientTape() as tape:
            values = self._values(self._critics, batch.inputs, batch.actions)
            loss = critic_loss(values, batch, next_values)
        gradient = flat_gradient(tape, loss, self._critic_adam.variables)
        gradient, figures = self._mean_over_ranks(gradient, tf.stack([loss, tf.reduce_mean(values)]))
        self._critic_adam.apply(gradient, lr)

        is_due = tf.equal(self._critic_adam.steps % settings["policy_delay"], 0)
        tf.cond(is_due, lambda: self._move_actor_and_targets(batch.inputs, lr), lambda: None)
        return figures

    def _move_actor_and_targets(self, inputs: tf.Tensor, lr: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = -tf.reduce_mean(self._values(self._critics[:1], inputs, tf.tanh(self._actor_network(inputs))))
        (gradient,) = self._mean_over_ranks(flat_gradient(tape, loss, self._actor_adam.variables))
        self._actor_adam.apply(gradient, lr)
        self._move_targets(self._settings["tau"])
