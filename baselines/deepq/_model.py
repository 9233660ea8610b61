"""DQN's networks, its compiled update, and the ways of acting that OpenAI Baselines' `ActWrapper` has."""

import os
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines import logger
from baselines._arguments import Fraction, PathLike, conform
from baselines._envs.exploration import epsilon_greedy
from baselines._envs.interface import EnvInterface
from baselines._errors import UsageError
from baselines._replay.store import Transitions
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_for_any_batch, compile_function
from baselines._tensor.gradients import flat_gradient
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import NetworkModel, move_towards, variables_of
from baselines._tensor.optimizers import Adam
from baselines._training.loading import load
from baselines.deepq._loss import clip_each, double_q_targets, td_loss
from baselines.deepq._network import QNetwork


class ActWrapper(NetworkModel):
    """What `deepq.learn` returns. Calling it and `step` explore at the last rate of training; `predict` is greedy."""

    def __init__(self, interface: EnvInterface, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        """`settings` are hiddens, dueling and layer_norm, as in `learn`."""
        space = interface.action_space
        if not isinstance(space, spaces.Discrete):
            others = "sac, td3 or ppo2" if isinstance(space, spaces.Box) else "ppo2"
            raise UsageError(f"deepq needs Discrete actions, and this env has {space}. Use {others} for it.")
        super().__init__("deepq", interface, network, comm, settings, shaping=list(settings))
        if network.description and network.description["options"].get("layer_norm") is False:
            del network.description["options"]["layer_norm"]  # it would be taken for the streams' option of that name
        self._online, self._target = (QNetwork(self._torso(), int(space.n), **settings) for _ in "12")
        self._networks = self._online.parts | {f"target_{name}": part for name, part in self._target.parts.items()}
        move_towards(self._target, self._online)
        self._adam = self._parts["optimizer"] = Adam(variables_of(*self._online.parts.values()))
        self._epsilon = 0.0

        self._act_with([self._online.torso, self._online.action_stream])
        encoder = interface.observations
        self._graph_q_values = compile_for_any_batch(self._online, tf.TensorSpec((None, *encoder.shape), encoder.dtype))
        self._compiled_steps = self._compile_steps(self._take_step)
        self._update_target = compile_function(lambda: move_towards(self._target, self._online), xla=False)

    def __call__(
        self, ob: Any, stochastic: bool = True, update_eps: float = -1, *, action_mask: Any = None
    ) -> np.ndarray:
        """A batch of actions, for observations as the training env gives them.

        Args:
            ob: One observation or a batch.
            stochastic: Whether a share epsilon of the actions is random.
            update_eps: Unless negative, the epsilon for later calls.
            action_mask: As in `predict`.
        """
        next_epsilon = self._epsilon if update_eps < 0 else conform("update_eps", update_eps, Fraction)
        scores = self._masked(self._outputs(self._interface.observations.encode(ob)), action_mask)
        actions, self._epsilon = self._choose(self._rng if stochastic else None, scores), next_epsilon
        return self._interface.actions.to_env(actions)

    def step(self, observation: Any, **kwargs: Any) -> tuple[np.ndarray, None, None, None]:
        """(actions, None, None, None). It takes the keywords of a call, and ignores others."""
        known = {name: kwargs[name] for name in ("stochastic", "update_eps", "action_mask") if name in kwargs}
        return self(observation, **known), None, None, None

    def value(self, ob: Any, *args: Any, action_mask: Any = None, **kwargs: Any) -> np.ndarray:
        """The highest Q-value of each observation."""
        return self._masked(self._graph_q_values(self._interface.observations.encode(ob)), action_mask).max(axis=1)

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

    def _masked(self, scores: np.ndarray, action_mask: Any) -> np.ndarray:
        if action_mask is None:
            return scores
        return np.where(self._interface.actions.allowed(action_mask, len(scores)), scores, -np.inf)

    def _choose(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1) if rng is None else epsilon_greedy(outputs, self._epsilon, rng)

    def _update(
        self, batches: Transitions, next_allowed: np.ndarray | None, weights: np.ndarray | None, lr: float
    ) -> tuple[float, np.ndarray]:
        """A gradient step for each of a stack of batches. Returns the last one's loss, and all TD errors."""
        results = self._compiled_steps((batches, next_allowed, weights), lr)
        return results.item(-1), results[:, :-1]

    def _take_step(self, sample: tuple[Transitions, Any, Any], lr: tf.Tensor) -> tf.Tensor:
        batch, next_allowed, weights = sample
        next_online, next_target = self._online(batch.next_inputs), self._target(batch.next_inputs)
        targets = double_q_targets(batch, next_online, next_target, next_allowed)
        with tf.GradientTape() as tape:
            loss, errors = td_loss(self._online(batch.inputs), batch.actions, targets, weights)
        gradient, loss = self._mean_over_ranks(flat_gradient(tape, loss, self._adam.variables), loss[None])
        self._adam.apply(clip_each(gradient, self._adam.variables), lr)
        return tf.concat([errors, loss], axis=0)

    def _get_state(self) -> State:
        return {**super()._get_state(), "epsilon": self._epsilon}

    def _set_state(self, saved: State) -> None:
        super()._set_state(saved)
        self._epsilon = saved["epsilon"]
