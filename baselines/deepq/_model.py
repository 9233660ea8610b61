"""DQN's networks, its compiled update, and the ways of acting that OpenAI Baselines' `ActWrapper` has."""

import functools
import os
from typing import Any

import numpy as np

from baselines import logger
from baselines._arguments import Fraction, PathLike, conform
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._replay.store import Transitions
from baselines._tensor.backend import tf
from baselines._tensor.gradients import flat_gradient
from baselines._tensor.network_choice import NetworkChoice
from baselines._loading import load
from baselines.deepq._loss import clip_each, double_q_targets, td_loss
from baselines.deepq._network import QNetwork
from baselines.deepq._q_model import QModel


class ActWrapper(QModel):
    """What `deepq.learn` returns. Calling it and `step` explore at the last rate of training; `predict` is greedy."""

    def __init__(
        self, interface: EnvSpec, network: NetworkChoice, comm: Any, huber: bool = True, **settings: Any
    ) -> None:
        """`settings` are hiddens, dueling, layer_norm and perhaps noisy_sigma, as in `learn`."""
        super().__init__(
            "deepq", interface, network, comm, settings, [*settings], functools.partial(QNetwork, **settings)
        )
        if network.description and network.description["options"].get("layer_norm") is False:
            del network.description["options"]["layer_norm"]  # it would be taken for the streams' option of that name
        if self._online.noise_size:
            self._act_with_whole_network()
        else:  # the state's stream adds the same to all actions
            self._act_with([self._online.torso, self._online.action_stream])
        self._is_huber = huber
        self._compiled_steps = self._compile_steps(self._take_step)

    def __call__(
        self, ob: Any, stochastic: bool = True, update_eps: float = -1, *, action_mask: Any = None
    ) -> np.ndarray:
        """A batch of actions, for observations as the training env gives them.

        Args:
            ob: One observation or a batch.
            stochastic: Whether a share epsilon of the actions is random, and noisy layers have their noise.
            update_eps: Unless negative, the epsilon for later calls.
            action_mask: As in `predict`.
        """
        next_epsilon = self._epsilon if update_eps < 0 else conform("update_eps", update_eps, Fraction)
        actions, self._epsilon = self._act(ob, self._rng if stochastic else None, action_mask), next_epsilon
        return actions

    def step(self, observation: Any, **kwargs: Any) -> tuple[np.ndarray, None, None, None]:
        """(actions, None, None, None). It takes the keywords of a call, and ignores others."""
        known = {name: kwargs[name] for name in ("stochastic", "update_eps", "action_mask") if name in kwargs}
        return self(observation, **known), None, None, None

    def save_act(self, path: PathLike | None = None) -> None:
        """`save`, by default to model.pkl in the logger's folder. Despite that name, the file is no pickle."""
        if path is None:
            if (folder := logger.get_dir()) is None:
                raise UsageError("The logger has no folder to save the model in. Give save_act a path.")
            path = os.path.join(folder, "model.pkl")
        self.save(path)

    @staticmethod
    def load_act(path: PathLike, *, network: Any = None) -> "ActWrapper":
        """The model that `save_act` or `save` wrote. `network` is as in `baselines.load`."""
        model = load(path, network=network)
        if not isinstance(model, ActWrapper):
            raise UsageError(f"{path} is not a model of deepq. Open it with baselines.load.")
        return model

    def _update(
        self,
        batches: Transitions,
        next_allowed: np.ndarray | None,
        weights: np.ndarray | None,
        lr: float,
        rng: Any = None,
    ) -> tuple[float, np.ndarray]:
        """A gradient step for each of a stack of batches. Returns the last one's loss, and all TD errors."""
        noises = None
        if self._online.noise_size:
            noises = tuple(self._online.draw_noise(rng, len(batches.returns), 1) for _ in range(3))
        results = self._compiled_steps((batches, next_allowed, weights, noises), lr)
        return results.item(-1), results[:, :-1]

    def _take_step(self, sample: tuple[Transitions, Any, Any, Any], lr: tf.Tensor) -> tf.Tensor:
        batch, next_allowed, weights, noises = sample
        choice_noise, target_noise, noise = noises or (None, None, None)
        next_online = self._online(batch.next_inputs, choice_noise)
        targets = double_q_targets(batch, next_online, self._target(batch.next_inputs, target_noise), next_allowed)
        with tf.GradientTape() as tape:
            loss, errors = td_loss(self._online(batch.inputs, noise), batch.actions, targets, weights, self._is_huber)
        gradient, loss = self._mean_over_ranks(flat_gradient(tape, loss, self._adam.variables), loss[None])
        self._adam.apply(clip_each(gradient, self._adam.variables), lr)
        return tf.concat([errors, loss], axis=0)
