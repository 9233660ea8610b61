"""CQL's networks for Box actions, which are SAC's, and what it computes from them."""

import math
from typing import Any

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._replay.store import Transitions
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.network_choice import NetworkChoice
from baselines.cql._discrete_model import DiscreteModel
from baselines.cql._loss import sampled_gap
from baselines.cql._update import ConservativeUpdate, Terms
from baselines.sac._loss import soft_values, squashed_log_prob, squashed_sample
from baselines.sac._model import SquashedGaussianModel

_LARGEST_ACTION = 0.999  # tanh never reaches 1, where a log-probability would be infinite


class Model(SquashedGaussianModel):
    """What `cql.learn` returns for Box actions."""

    _kept_settings = ("normalize_rewards",)

    def __init__(self, interface: EnvSpec, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        """`settings` are tau, ent_coef, penalty_weight, target_gap and penalty_samples, as in `learn`."""
        super().__init__("cql", interface, network, comm, settings)
        self._act_with([self._actor_network])
        self._update = ConservativeUpdate(self)
        self._stored_actions = lambda examples: self._unit.from_env(examples.demos.actions.reshape(len(examples), -1))

    def _draw_noise(self, rng: np.random.Generator, shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
        """For each batch, [sample, row, dimension]: uniform actions, and noise for the policy now and next."""
        count, rows = shape
        samples, size = self._settings["penalty_samples"], self._unit.size
        uniform = 2 * rng.random((count, samples, rows, size), np.float32) - 1
        return uniform, *rng.standard_normal((2, count, samples, rows, size), np.float32)

    def _terms(self, batch: Transitions, noise: tuple[tf.Tensor, ...]) -> Terms:
        uniform, noise_now, noise_next = noise
        outputs = self._actor_network(batch.inputs)
        own, log_probs = squashed_sample(outputs, noise_now)
        following, next_log_probs = squashed_sample(self._actor_network(batch.next_inputs), noise_next)
        next_values = tf.reduce_min(self._values(self._target_critics, batch.next_inputs, following[0]), axis=0)

        # The data's action and all the sampled ones are scored in the present state, in one pass.
        actions = tf.stop_gradient(tf.concat([batch.actions[None], uniform, own, following], axis=0))
        count, rows, size = actions.shape
        tiled = tf.tile(tf.reshape(batch.inputs, (rows, -1)), (count, 1))
        values = tf.reshape(self._values(self._critics, tiled, tf.reshape(actions, (-1, size))), (2, count, rows))
        log_densities = tf.concat([tf.fill(log_probs.shape, -size * math.log(2)), log_probs, next_log_probs], axis=0)

        own_values = self._values(self._critics, batch.inputs, own[0])
        shown = tf.clip_by_value(batch.actions, -_LARGEST_ACTION, _LARGEST_ACTION)
        return Terms(
            values=values[:, 0],
            next_values=next_values,
            gap=sampled_gap(values[:, 1:], log_densities, values[:, 0]),
            actor_loss=-tf.reduce_mean(soft_values(own_values, log_probs[0], self._settings["ent_coef"])),
            cloning_loss=-tf.reduce_mean(squashed_log_prob(outputs, shown)),
        )

    @classmethod
    def _like(cls, saved: State, network: Any, value_network: Any) -> Any:
        if saved["env"]["action_space"]["type"] == "Discrete":
            return DiscreteModel._like(saved, network, value_network)
        return super()._like(saved, network, value_network)
