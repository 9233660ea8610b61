"""SAC's networks, and its compiled update."""

from typing import Any

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._replay.store import Transitions
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.joint_step import descend_together
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import variables_of
from baselines._tensor.optimizers import Adam
from baselines._tensor.twin_critics import TwinCriticModel, critic_loss
from baselines.sac._loss import LOG_STD_RANGE, soft_values, squashed_sample, temperature_loss

_FIGURES = ("loss/critic_loss", "loss/actor_loss", "entropy", "ent_coef")


class SquashedGaussianModel(TwinCriticModel):
    def __init__(self, algorithm: str, interface: EnvSpec, network: NetworkChoice, comm: Any, settings: State) -> None:
        super().__init__(algorithm, interface, network, comm, settings, outputs_per_action=2)

    def _unit_actions(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        mean, log_std = outputs[:, : self._unit.size], outputs[:, self._unit.size :]
        if rng is None:
            return np.tanh(mean)
        std = np.exp(np.minimum(np.maximum(log_std, LOG_STD_RANGE[0]), LOG_STD_RANGE[1]))
        return np.tanh(mean + std * rng.standard_normal(mean.shape, np.float32))


class Model(SquashedGaussianModel):
    """What `sac.learn` returns."""

    def __init__(self, interface: EnvSpec, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        """`settings` are tau, ent_coef and target_entropy, as `learn` describes them."""
        super().__init__("sac", interface, network, comm, settings)
        holder = self._networks["log_temperature"] = keras.Layer()
        self._log_temperature = holder.add_weight(shape=(), initializer="zeros").value
        self._temperature_adam = self._parts["temperature_optimizer"] = Adam(variables_of(holder))
        self._act_with([self._actor_network])
        self._compiled_steps = self._compile_steps(self._take_step)

    def _update(self, batches: Transitions, rng: np.random.Generator, lr: float) -> dict[str, float]:
        """A gradient step for each of a stack of batches. Returns the last one's figures."""
        noise, next_noise = rng.standard_normal((2, *batches.actions.shape), np.float32)
        return dict(zip(_FIGURES, self._compiled_steps((batches, noise, next_noise), lr)[-1].tolist(), strict=True))

    def _take_step(self, sample: tuple[Transitions, tf.Tensor, tf.Tensor], lr: tf.Tensor) -> tf.Tensor:
        (batch, noise, next_noise), fixed = sample, self._settings["ent_coef"]
        temperature = tf.exp(self._log_temperature) if fixed is None else tf.constant(fixed, tf.float32)
        target_entropy = self._settings["target_entropy"]
        target_entropy = -self._unit.size if target_entropy is None else target_entropy

        next_actions, next_log_probs = squashed_sample(self._actor_network(batch.next_inputs), next_noise)
        next_values = self._values(self._target_critics, batch.next_inputs, next_actions)
        next_values = soft_values(next_values, next_log_probs, temperature)
        with tf.GradientTape(persistent=True) as tape:
            critics_loss = critic_loss(self._values(self._critics, batch.inputs, batch.actions), batch, next_values)
            actions, log_probs = squashed_sample(self._actor_network(batch.inputs), noise)
            values = self._values(self._critics, batch.inputs, actions)
            actor_loss = -tf.reduce_mean(soft_values(values, log_probs, temperature))
            losses = {self._critic_adam: critics_loss, self._actor_adam: actor_loss}
            if fixed is None:
                losses[self._temperature_adam] = temperature_loss(self._log_temperature, log_probs, target_entropy)

        figures = tf.stack([critics_loss, actor_loss, -tf.reduce_mean(log_probs), temperature])
        figures = descend_together(tape, losses, dict.fromkeys(losses, lr), figures, self._mean_over_ranks)
        self._move_targets(self._settings["tau"])
        return figures
