"""CQL's networks for Discrete actions, where every mean over actions is exact."""

import functools
from typing import Any

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._replay.store import Transitions
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import NetworkModel, variables_of
from baselines._tensor.optimizers import Adam
from baselines.common.distributions import CategoricalPd
from baselines.cql._loss import exact_gap
from baselines.cql._update import ConservativeUpdate, Terms


class DiscreteModel(NetworkModel):
    """What `cql.learn` returns for Discrete actions: a categorical actor, and critics with a value for each action."""

    _torso_count = 5

    def __init__(self, interface: EnvSpec, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        super().__init__("cql", interface, network, comm, settings)
        names = ("actor", "critic_1", "critic_2", "target_critic_1", "target_critic_2")
        self._networks = {name: self._with_head(keras.layers.Dense(int(interface.actions.space.n))) for name in names}
        self._actor_network, *critics = self._networks.values()
        self._critics, self._target_critics = critics[:2], critics[2:]
        self._move_targets()
        self._actor_adam = self._parts["actor_optimizer"] = Adam(variables_of(self._actor_network))
        self._critic_adam = self._parts["critic_optimizer"] = Adam(variables_of(*self._critics))
        self._act_with([self._actor_network])
        self._update = ConservativeUpdate(self)
        self._stored_actions = lambda examples: examples.samples
        self._graph_values = compile_for_any_batch(
            functools.partial(self._policy_values, self._critics), self._input_spec
        )

    def step(self, observation: Any, **extra_feed: Any) -> tuple[np.ndarray, None, None, None]:
        """Batched, sampled actions for observations as the training env gives them. It takes action_mask by keyword."""
        logits = self._outputs(self._interface.observations.encode(observation))
        logits = self._masked(logits, extra_feed.get("action_mask"))
        return self._interface.actions.to_env(self._choose(self._rng, logits)), None, None, None

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        """The lower of the critics' values, averaged over the policy's actions."""
        return self._graph_values(self._interface.observations.encode(ob))

    def _choose(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        return (outputs if rng is None else outputs + rng.gumbel(size=outputs.shape)).argmax(axis=1)

    def _draw_noise(self, rng: np.random.Generator, shape: tuple[int, int]) -> None:
        return None

    def _policy_values(self, critics: list[Any], inputs: tf.Tensor) -> tf.Tensor:
        lower = tf.minimum(*(critic(inputs) for critic in critics))
        return tf.reduce_sum(tf.nn.softmax(self._actor_network(inputs)) * lower, axis=-1)

    def _terms(self, batch: Transitions, noise: None) -> Terms:
        policy = CategoricalPd(self._actor_network(batch.inputs))
        all_values = tf.stack([critic(batch.inputs) for critic in self._critics])
        values = tf.reduce_sum(all_values * tf.one_hot(batch.actions, all_values.shape[-1]), axis=-1)
        own_values = tf.reduce_sum(tf.nn.softmax(policy.logits) * tf.reduce_min(all_values, axis=0), axis=-1)
        return Terms(
            values=values,
            next_values=self._policy_values(self._target_critics, batch.next_inputs),
            gap=exact_gap(tf.transpose(all_values, (0, 2, 1)), values),
            actor_loss=-tf.reduce_mean(own_values + self._settings["ent_coef"] * policy.entropy()),
            cloning_loss=tf.reduce_mean(policy.neglogp(batch.actions)),
        )
