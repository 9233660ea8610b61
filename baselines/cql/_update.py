"""CQL's gradient step, for either kind of action."""

import math
from typing import Any, NamedTuple

import numpy as np

from baselines._replay.store import Transitions
from baselines._tensor.backend import keras, tf
from baselines._tensor.joint_step import descend_together
from baselines._tensor.network_model import variables_of
from baselines._tensor.optimizers import Adam
from baselines._tensor.twin_critics import critic_loss
from baselines.cql._loss import weight_loss

_FIGURES = ("loss/critic_loss", "loss/actor_loss", "gap", "penalty_weight", "mean_q")
_LARGEST_WEIGHT = 1e6


class Terms(NamedTuple):
    values: Any
    """[critic, row], of the data's actions."""
    next_values: Any
    """The lower of the targets', for the policy's next action and with no entropy term."""
    gap: Any
    actor_loss: Any
    cloning_loss: Any


class ConservativeUpdate:
    """Trains a model that has `_terms(batch, noise)` and `_draw_noise(rng, shape)`, and the parts of SAC's."""

    def __init__(self, model: Any) -> None:
        self._model, settings = model, model._settings
        self._first_weight, self._target_gap = settings["penalty_weight"], settings["target_gap"]
        # The weight is penalty_weight times this factor, so a model with a fixed one can go on with any start.
        holder = model._networks["log_penalty_factor"] = keras.Layer()
        self._log_factor = holder.add_weight(shape=(), initializer="zeros").value
        self._weight_adam = model._parts["penalty_optimizer"] = Adam(variables_of(holder))
        self._compiled_steps = model._compile_steps(self._take_step)

    def __call__(
        self, batches: Transitions, is_cloning: np.ndarray, rng: np.random.Generator, lr: float, actor_lr: float
    ) -> dict[str, float]:
        """A gradient step for each of a stack of batches. Returns their mean figures."""
        noise = self._model._draw_noise(rng, batches.returns.shape)
        figures = self._compiled_steps((batches, noise, is_cloning), lr, actor_lr)
        return dict(zip(_FIGURES, figures.mean(axis=0).tolist(), strict=True))

    def _take_step(self, sample: tuple[Transitions, Any, tf.Tensor], lr: tf.Tensor, actor_lr: tf.Tensor) -> tf.Tensor:
        (batch, noise, is_cloning), model = sample, self._model
        is_learned = self._target_gap is not None
        with tf.GradientTape(persistent=True) as tape:
            weight = self._first_weight * tf.exp(self._log_factor if is_learned else 0.0)
            terms = model._terms(batch, noise)
            error = critic_loss(terms.values, batch, terms.next_values) / 2
            actor_loss = tf.where(is_cloning, terms.cloning_loss, terms.actor_loss)
            losses = {model._critic_adam: error + weight * terms.gap, model._actor_adam: actor_loss}
            if is_learned:
                losses[self._weight_adam] = weight_loss(weight, terms.gap, self._target_gap)

        figures = tf.stack([error, actor_loss, terms.gap, weight, tf.reduce_mean(terms.values)])
        rates = dict.fromkeys(losses, lr) | {model._actor_adam: actor_lr}
        figures = descend_together(tape, losses, rates, figures, model._mean_over_ranks)
        if is_learned:  # a cap inside the loss would leave no gradient to come back down by
            self._log_factor.assign(tf.minimum(self._log_factor, math.log(_LARGEST_WEIGHT / self._first_weight)))
        model._move_targets(model._settings["tau"])
        return figures
