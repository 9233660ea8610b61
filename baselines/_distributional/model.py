"""The gradient step of distributional Q-learning, whatever form the distribution has."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._replay.store import Transitions
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.gradients import clip_norm, flat_gradient
from baselines._tensor.network_choice import NetworkChoice
from baselines.deepq._loss import at_actions, best_allowed
from baselines.deepq._network import QNetwork
from baselines.deepq._q_model import QModel


class ReturnDistribution(NamedTuple):
    """Both are [action, k], or [observation, action, k] for a batch. The sum of their product is the Q-value."""

    returns: np.ndarray
    probabilities: np.ndarray


class ReturnNetwork(QNetwork):
    """Its `outputs` are [row, action, k]. By default they are k equally likely returns."""

    def __call__(self, inputs: Any, noise: Any = None) -> Any:
        return self.means(self.outputs(self.features(inputs), noise))

    def means(self, outputs: Any) -> Any:
        return self._ops.mean(outputs, axis=-1)

    def distribution(self, outputs: np.ndarray) -> ReturnDistribution:
        return ReturnDistribution(outputs, np.full_like(outputs, 1 / outputs.shape[-1]))


class DistributionalModel(QModel):
    """A subclass has a `_name`, a network and a loss."""

    _name: ClassVar[str]
    _shaping: ClassVar[Sequence[str]]
    """The subclass's settings that change what the weights mean."""
    _max_priority: ClassVar[float] = np.inf

    def __init__(self, interface: EnvSpec, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        """`settings` are hiddens, dueling, noisy_sigma, double_q, adam_epsilon, max_grad_norm and the subclass's."""
        streams = {name: settings[name] for name in ("hiddens", "dueling", "noisy_sigma")}
        super().__init__(
            self._name,
            interface,
            network,
            comm,
            settings,
            [*streams, *self._shaping],
            lambda torso, num_actions: self._make_network(torso=torso, num_actions=num_actions, **streams),
            settings["adam_epsilon"],
        )
        self._act_with_whole_network()
        self._compiled_steps = self._compile_steps(self._take_step)
        self._graph_distributions = compile_for_any_batch(
            lambda inputs: self._online.outputs(self._online.features(inputs)), self._input_spec
        )

    def distribution(self, obs: Any) -> ReturnDistribution:
        """(returns, probabilities): what each action's discounted return is believed to be.

        Args:
            obs: One raw observation or a batch, as for `predict`. Noisy layers use their means.
        """
        inputs, is_single = self._interface.encode_raw(obs)
        outputs = self._graph_distributions(inputs)
        return self._online.distribution(outputs[0] if is_single else outputs)

    @abstractmethod
    def _make_network(self, **keywords: Any) -> ReturnNetwork:
        """`keywords` are those of a `QNetwork`."""

    @abstractmethod
    def _losses(self, outputs: tf.Tensor, next_outputs: tf.Tensor, batch: Transitions, draw: Any) -> tf.Tensor:
        """One for each row. The outputs are [row, k], and `draw` is what the first of them were made with."""

    def _target_figures(self, next_outputs: tf.Tensor, batch: Transitions) -> tf.Tensor:
        """A vector that says something about the targets, to be averaged over ranks."""
        return tf.zeros(0)

    def _draws(self, rng: np.random.Generator, steps: int, batch_size: int) -> tuple[tuple[Any, ...], ...]:
        """The random arguments of `outputs`, apart for choosing the next action, for its return and for the loss."""
        return tuple((self._online.draw_noise(rng, steps, 1),) for _ in "123")

    def _update(
        self, batches: Transitions, next_allowed: Any, weights: np.ndarray | None, rng: np.random.Generator, lr: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """A gradient step for each of a stack of batches.

        Returns each transition's unweighted loss, and for each step its loss, mean Q-value and `_target_figures`.
        """
        steps, batch_size = batches.returns.shape
        results = self._compiled_steps((batches, next_allowed, weights, self._draws(rng, steps, batch_size)), lr)
        return results[:, :batch_size], results[:, batch_size:]

    def _take_step(self, sample: tuple[Transitions, Any, Any, Any], lr: tf.Tensor) -> tf.Tensor:
        batch, next_allowed, weights, (choice_draw, target_draw, draw) = sample
        online, target = self._online, self._target

        next_features = target.features(batch.next_inputs)
        if self._settings["double_q"]:
            choices = online.outputs(online.features(batch.next_inputs), *choice_draw)
        else:
            choices = target.outputs(next_features, *choice_draw)
        next_actions = best_allowed(online.means(choices), next_allowed)
        next_outputs = at_actions(target.outputs(next_features, *target_draw), next_actions)

        with tf.GradientTape() as tape:
            outputs = at_actions(online.outputs(online.features(batch.inputs), *draw), batch.actions)
            losses = self._losses(outputs, next_outputs, batch, draw)
            loss = tf.reduce_mean(losses if weights is None else weights * losses)
        figures = tf.concat(
            [[loss, tf.reduce_mean(online.means(outputs))], self._target_figures(next_outputs, batch)], 0
        )
        gradient, figures = self._mean_over_ranks(flat_gradient(tape, loss, self._adam.variables), figures)
        self._adam.apply(clip_norm(gradient, self._settings["max_grad_norm"]), lr)
        return tf.concat([losses, figures], axis=0)
