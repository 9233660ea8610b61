"""MPO's networks and dual variables, and its compiled update."""

from typing import Any

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._replay.store import Transitions
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.joint_step import descend_together
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import NetworkModel, variables_of
from baselines._tensor.optimizers import Adam
from baselines._tensor.tensor_acting import stretched
from baselines._tensor.twin_critics import critic_loss
from baselines.mpo._loss import LOWEST_RAW_DUAL, dual_value
from baselines.mpo._policies import Candidates, Gaussian, policy_for


class Model(NetworkModel):
    """What `mpo.learn` returns."""

    def __init__(self, interface: EnvSpec, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        """`settings` are those of `learn`'s options that shape a gradient step, other than the learning rates."""
        self._policy = policy = policy_for(interface.actions, settings)
        super().__init__("mpo", interface, network, comm, settings)
        if isinstance(policy, Gaussian):
            self._unit = policy.unit
        networks = self._networks
        for prefix in ("", "target_"):
            networks[f"{prefix}actor"] = self._with_head(policy.head())
            networks[f"{prefix}critic"] = self._with_head(
                keras.layers.Dense(policy.critic_outputs), policy.critic_inputs
            )
        self._move_targets()
        networks["duals"] = keras.Layer()
        for start in policy.raw_duals:
            networks["duals"].add_weight(shape=np.shape(start), initializer="zeros").assign(start)
        self._actor_adam = self._parts["actor_optimizer"] = Adam(variables_of(networks["actor"]))
        self._critic_adam = self._parts["critic_optimizer"] = Adam(variables_of(networks["critic"]))
        self._dual_adam = self._parts["duals_optimizer"] = Adam(variables_of(networks["duals"]))
        self._act_with([networks["actor"]])
        action_spec = tf.TensorSpec((None, *policy.column.shape), policy.column.dtype)
        self._graph_values = compile_for_any_batch(self._values_of_taken, self._input_spec, action_spec)
        self._compiled_steps = self._compile_steps(self._take_step)

    def step(self, observation: Any, **extra_feed: Any) -> tuple[np.ndarray, None, None, None]:
        """Batched, sampled actions that the env accepts, for observations as the training env gives them."""
        outputs = self._outputs(self._interface.observations.encode(observation))
        outputs = self._masked(outputs, extra_feed.get("action_mask"))
        return self._policy.to_env(self._policy.act(self._rng, outputs)), None, None, None

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        """The critic's value for the deterministic action."""
        inputs = self._interface.observations.encode(ob)
        return self._graph_values(inputs, self._policy.act(None, self._graph_outputs(inputs)))

    def _explore(self, inputs: np.ndarray, rng: np.random.Generator, at_random: bool) -> np.ndarray:
        return self._policy.uniform(rng, len(inputs)) if at_random else self._policy.act(rng, self._outputs(inputs))

    def _choose(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        return self._policy.in_env_units(self._policy.act(rng, outputs))

    def _box_action(self, outputs: tf.Tensor) -> tf.Tensor:
        return stretched(self._unit, tf.clip_by_value(outputs[:, : self._unit.size], -1, 1))

    def _update(self, batches: Transitions, rng: np.random.Generator, lr: float, dual_lr: float) -> dict[str, float]:
        """A gradient step for each of a stack of batches. Returns the means of their figures."""
        figures = self._compiled_steps((batches, self._policy.draw_noise(rng, batches.returns.shape)), lr, dual_lr)
        names = ("loss/critic_loss", "loss/actor_loss", "mean_q", *self._policy.figures)
        return dict(zip(names, figures.mean(axis=0).tolist(), strict=True))

    def _take_step(self, sample: tuple[Transitions, Any], lr: tf.Tensor, dual_lr: tf.Tensor) -> tf.Tensor:
        (batch, noise), settings = sample, self._settings
        actor_adam, critic_adam, dual_adam = self._actor_adam, self._critic_adam, self._dual_adam
        now, later = self._candidates(batch.inputs, noise), self._candidates(batch.next_inputs, noise)
        next_values = tf.reduce_sum(tf.exp(later.log_prior) * later.values, axis=-1)
        with tf.GradientTape(persistent=True) as tape:
            values = self._values_of_taken(batch.inputs, batch.actions)
            value_loss = critic_loss(values[None], batch, next_values)
            outputs = self._networks["actor"](tf.cast(batch.inputs, tf.float32))
            actor_loss, figures = self._policy.loss(outputs, now, [dual_value(raw) for raw in dual_adam.variables])
        figures = descend_together(
            tape,
            {actor_adam: actor_loss, critic_adam: value_loss, dual_adam: actor_loss},
            {actor_adam: lr, critic_adam: lr, dual_adam: dual_lr},
            tf.stack([value_loss, actor_loss, tf.reduce_mean(values), *figures]),
            self._mean_over_ranks,
            settings["max_grad_norm"],
            unclipped=[dual_adam],
        )
        for raw in dual_adam.variables:
            raw.assign(tf.maximum(raw, LOWEST_RAW_DUAL))
        is_due = tf.equal(critic_adam.steps % settings["target_update_period"], 0)
        tf.cond(is_due, self._move_targets, lambda: None)
        return figures

    def _candidates(self, inputs: tf.Tensor, noise: Any) -> Candidates:
        outputs = self._networks["target_actor"](tf.cast(inputs, tf.float32))
        actions, log_prior = self._policy.propose(outputs, noise)
        return Candidates(
            outputs, actions, log_prior, self._policy.values(self._networks["target_critic"], inputs, actions)
        )

    def _values_of_taken(self, inputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        return self._policy.values(self._networks["critic"], inputs, actions[:, None])[:, 0]
