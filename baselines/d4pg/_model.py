"""D4PG's networks, and its compiled update."""

from typing import Any

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._replay.store import Transitions
from baselines._tensor import categorical
from baselines._tensor.backend import keras, tf
from baselines._tensor.joint_step import descend_together
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import variables_of, with_actions
from baselines._tensor.optimizers import Adam
from baselines._tensor.unit_actor import UnitActorModel, noisy_tanh

SUPPORT = ("v_min", "v_max", "num_atoms")
_FIGURES = ("loss/critic_loss", "mean_q")


def actor_loss(actions: tf.Tensor, slopes: tf.Tensor, max_norm: float | None) -> tf.Tensor:
    """Its gradient moves each row's action up its slope dQ/da, whose length is clipped to `max_norm`."""
    if max_norm is not None:
        slopes *= max_norm / tf.maximum(tf.norm(slopes, axis=1, keepdims=True), max_norm)
    return -tf.reduce_mean(tf.reduce_sum(tf.stop_gradient(slopes) * actions, axis=1))


class Model(UnitActorModel):
    """What `d4pg.learn` returns."""

    def __init__(self, interface: EnvSpec, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        """`settings` are `SUPPORT`, action_noise, the two norms, and target_update_period, in gradient steps."""
        super().__init__("d4pg", interface, network, comm, settings, shaping=SUPPORT)
        size, networks = self._unit.size, self._networks
        for prefix in ("", "target_"):
            networks[f"{prefix}atoms"] = categorical.Atoms(*(settings[name] for name in SUPPORT))
            near_zero = keras.initializers.VarianceScaling(1e-4)  # the first actions are far from where tanh is flat
            networks[f"{prefix}actor"] = self._with_head(keras.layers.Dense(size, kernel_initializer=near_zero))
            networks[f"{prefix}critic"] = self._with_head(keras.layers.Dense(settings["num_atoms"]), size)
        self._atoms = networks["atoms"]
        self._move_targets()
        self._actor_adam = self._parts["actor_optimizer"] = Adam(variables_of(networks["actor"]))
        self._critic_adam = self._parts["critic_optimizer"] = Adam(variables_of(networks["critic"]))
        self._value_with(self._values)
        self._act_with([networks["actor"]])
        self._compiled_steps = self._compile_steps(self._take_step)

    def _unit_actions(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        return noisy_tanh(rng, outputs, self._settings["action_noise"])

    def _update(self, batches: Transitions, lr: float) -> tuple[dict[str, float], np.ndarray]:
        """A gradient step for each of a stack of batches. Returns the last one's figures, and all end masses."""
        figures, masses = np.hsplit(self._compiled_steps(batches, lr), [len(_FIGURES)])
        return dict(zip(_FIGURES, figures[-1].tolist(), strict=True)), masses

    def _take_step(self, batch: Transitions, lr: tf.Tensor) -> tf.Tensor:
        networks, settings = self._networks, self._settings
        next_actions = tf.tanh(networks["target_actor"](batch.next_inputs))
        next_probs = tf.nn.softmax(networks["target_critic"](with_actions(batch.next_inputs, next_actions)))
        backup = (next_probs, batch.returns, batch.discounts, self._atoms.tensor(), networks["target_atoms"].tensor())
        targets = categorical.project(*backup)
        with tf.GradientTape(persistent=True) as tape:
            logits = networks["critic"](with_actions(batch.inputs, batch.actions))
            critic_loss = tf.reduce_mean(categorical.cross_entropy(logits, targets))
            actions = tf.tanh(networks["actor"](batch.inputs))
            values = self._values(batch.inputs, actions)
            with tape.stop_recording():
                slopes = tape.gradient(values, actions)
            losses = {
                self._critic_adam: critic_loss,
                self._actor_adam: actor_loss(actions, slopes, settings["max_action_grad_norm"]),
            }

        mean_q = tf.reduce_mean(categorical.mean_of(logits, self._atoms.tensor()))
        figures = tf.concat([[critic_loss, mean_q], categorical.end_masses(*backup)], axis=0)
        rates = dict.fromkeys(losses, lr)
        figures = descend_together(tape, losses, rates, figures, self._mean_over_ranks, settings["max_grad_norm"])
        tf.cond(self._critic_adam.steps % settings["target_update_period"] == 0, self._move_targets, lambda: None)
        return figures

    def _values(self, inputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        return categorical.mean_of(self._networks["critic"](with_actions(inputs, actions)), self._atoms.tensor())
