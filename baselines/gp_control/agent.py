"""The policy, the model of the env, and the updates of both."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines import kit
from baselines.kit import keras, tf

from .costs import Cost
from .memory import Data, Memory, Units
from .processes import Processes

MOST_NUMBERS = 32
"""Each has a process of its own, and a few hundred transitions cover no larger space."""


class Agent:
    """A deterministic policy that is trained on rollouts through Gaussian processes. `learn` describes the setting."""

    def __init__(self, spec: kit.EnvSpec, network: kit.Network, action_noise: float) -> None:
        action_size, obs_size = kit.unit_actions(spec).size, math.prod(spec.observations.shape)
        check_observations(spec)
        network.set_defaults("mlp", num_layers=1, num_hidden=20)
        # Actions start near the middle of their range, where tanh has a gradient.
        head = keras.layers.Dense(action_size, kernel_initializer=keras.initializers.Orthogonal(0.1))
        self.actor = network.with_head(spec, head, standardized=True)
        self.standardize = kit.Standardize()
        self.standardize.build((1, *spec.observations.shape))
        self.policy = kit.TanhPolicy(spec, self.standardize, self.actor, noise=action_noise)
        self.processes, self.memory = Processes(obs_size + action_size, obs_size), Memory(obs_size, action_size)
        # Gradients through many steps of an unstable system have rare, huge values.
        self.optimizer = kit.Adam(self.actor, max_grad_norm=1.0)
        self.model_optimizer = kit.Adam(self.processes)

    def fit_model(self, data: Data, batches: tf.Tensor, lr: tf.Tensor) -> tf.Tensor:
        """A gradient step for each of `batches`, which are indices [step, row]. It gives their mean loss."""

        def take_step(index: tf.Tensor) -> kit.Metrics:
            batch = Data(*(tf.gather(part, batches[index]) for part in data))
            with tf.GradientTape() as tape:
                loss = tf.cast(self.processes.loss(batch), tf.float32)
            return self.model_optimizer.minimize(tape, loss, lr, {"model_loss": loss})

        return kit.repeat(take_step, batches.shape[0])["model_loss"]

    def improve_policy(
        self, cost: Cost, weights: np.ndarray, data: Data, units: Units, starts: tf.Tensor, lr: tf.Tensor
    ) -> tf.Tensor:
        """A gradient step for each of `starts`, which are indices [step, row] of the states that rollouts begin in.

        A rollout has a step for each of the `weights` of its costs. It gives their weighted mean.
        """
        predict, shape = self.processes.conditioned(data), self.policy.spec.observations.shape
        states = data.inputs[:, : units.mean.shape[0]]
        horizon, shares = len(weights), np.float32(weights / weights.sum())

        def costs_of(states: tf.Tensor) -> tf.Tensor:
            return cost(tf.cast(units.mean + units.std * states, tf.float32), tf.cast(units.std, tf.float32))

        def act(states: tf.Tensor, training: bool = False) -> tf.Tensor:
            obs = tf.reshape(tf.cast(units.mean + units.std * states, tf.float32), (-1, *shape))
            return tf.cast(tf.tanh(self.actor(self.standardize(obs), training=training)), tf.float64)

        def advance(states: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            changes = predict(tf.concat([states, act(states)], axis=1))
            return states + (units.mean_change + units.change_std * changes) / units.std

        # With its spread as the unit, the size of a cost doesn't matter.
        is_real = tf.cast(data.is_real[:, 0], tf.float32)
        spread = tf.sqrt(tf.nn.weighted_moments(costs_of(states), [0], is_real)[1])
        spread = tf.where(spread > 0, spread, 1.0)

        def take_step(index: tf.Tensor) -> kit.Metrics:
            first = tf.gather(states, starts[index])
            with tf.GradientTape() as tape:
                path = tf.scan(advance, tf.range(horizon), first, parallel_iterations=1)
                costs = tf.reshape(costs_of(tf.reshape(path, (-1, first.shape[1]))), (horizon, -1))
                mean_cost = tf.reduce_sum(shares * tf.reduce_mean(costs, axis=1))
                loss = mean_cost / spread
                act(first, training=True)  # batch statistics and add_loss come from real states
            return self.optimizer.minimize(tape, loss, lr, {"policy_loss": mean_cost})

        return kit.repeat(take_step, starts.shape[0])["policy_loss"]


def check_observations(spec: kit.EnvSpec) -> None:
    """Refuse those whose change is no smooth function of a few numbers."""
    for part in _leaves(spec.dict_space or spec.observation_space):
        if not isinstance(part, spaces.Box):
            raise kit.UsageError(f"gp_control needs Box observations, and this env has {part}. Use sac for it.")
    if (size := spaces.flatdim(spec.observation_space)) > MOST_NUMBERS:
        raise kit.UsageError(
            f"The observations have {size:,} numbers, and the limit of gp_control is {MOST_NUMBERS}. Show fewer, or "
            "use sac."
        )


def _leaves(space: Any) -> Iterator[Any]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _leaves(part)
    else:
        yield space
