"""R2D2's two networks, its ways of acting, and its compiled gradient step."""

import functools
from typing import Any

import numpy as np

from baselines._envs.acting import Acting, Actor, given_state
from baselines._envs.spec import EnvSpec
from baselines._replay.sequences import Sequences
from baselines._tensor.backend import prepare_runtime, tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.joint_step import descend_together
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.numpy_network import Mirror
from baselines._tensor.tensor_acting import TensorActing
from baselines.deepq._q_model import QModel
from baselines.r2d2._loss import mean_of_real, priorities, td_errors, unscale
from baselines.r2d2._network import RecurrentQNetwork

SHAPING = ("nlstm", "hiddens", "dueling")
SETTINGS = (*SHAPING, "burn_in", "priority_eta", "adam_epsilon", "max_grad_norm", "target_update_period")
_WIDE_LSTM = 256


class Model(QModel):
    """What `r2d2.learn` returns. Its state is that of the LSTM, and then the action that it last chose."""

    _if_recurrent = (
        "adds an LSTM of its own to the network. Give only the part before it, such as mlp or cnn, and set nlstm."
    )

    def __init__(self, interface: EnvSpec, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        """`settings` are `SETTINGS`, as in `learn`."""
        if settings["nlstm"] >= _WIDE_LSTM:
            prepare_runtime(is_large_network=True)
        make_network: Any = functools.partial(RecurrentQNetwork, **{name: settings[name] for name in SHAPING})
        super().__init__("r2d2", interface, network, comm, settings, SHAPING, make_network, settings["adam_epsilon"])
        online = self._online
        self._state_width = online.memory_width + online.num_actions
        self.initial_state = np.zeros((1, self._state_width), np.float32)

        self._share_weights()
        self._graph_step = compile_for_any_batch(online, self._input_spec, tf.TensorSpec((None, self._state_width)))
        mirror = Mirror([online])
        twin = online.advantages_in_numpy(mirror)
        self._mirror, self._quick_step = mirror if twin else None, twin or self._graph_step
        self._update = self._compile_steps(self._take_step)
        """From a stack of batches with their weights, and lr, to rows of the loss, the mean Q and the priorities."""

    def predict(
        self, obs: Any, *, state: Any = None, done: Any = None, action_mask: Any = None, deterministic: bool = True
    ) -> tuple[Any, Any]:
        """(action, state) for one raw observation or a batch. The state takes it that the env gets this action.

        Args:
            obs: As the env gives it without `VecNormalize`.
            state: What the previous call returned, or None at first.
            done: Whether each observation starts an episode, which resets its state.
            action_mask: Non-zero for each action that may be chosen.
            deterministic: Whether to take the best action, rather than explore as the first env last did in training.
        """
        acting = self._acting(self._graph_step, None if deterministic else self._rng)
        return acting.predict(obs, state, done, action_mask)

    def step(self, observation: Any, **kwargs: Any) -> tuple[np.ndarray, None, Any, None]:
        """(actions, None, state, None), exploring. The keywords S and M are `predict`'s state and done."""
        q_values, memory = self._masked_step(observation, kwargs)
        actions = self._choose(self._rng, q_values)
        return self._interface.actions.to_env(actions), None, self._remember(memory, actions), None

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        """The highest Q-value of each observation, in units of reward. It takes the keywords of `step`."""
        return unscale(self._masked_step(ob, kwargs)[0].max(axis=1)).numpy()

    def _masked_step(self, ob: Any, keywords: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        inputs = self._interface.observations.encode(ob)
        state = given_state(keywords.get("S"), keywords.get("M"), len(inputs), self._state_width)
        q_values, memory = self._graph_step(inputs, state)
        return self._masked(q_values, keywords.get("action_mask")), memory

    def _remember(self, memory: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return np.concatenate([memory, actions[:, None] == np.arange(self._online.num_actions)], axis=1)

    def _acting(self, forward: Any, rng: np.random.Generator | None) -> Acting:
        return Acting(self._interface, forward, functools.partial(self._choose, rng), self._state_width, self._remember)

    def _actor(self, rng: np.random.Generator | None) -> Actor:
        return self._acting(self._quick_step, rng).actor()

    def _tensor_acting(self) -> TensorActing:
        def remember(memory: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
            return tf.concat([memory, tf.cast(actions[:, None] == np.arange(self._online.num_actions), tf.float32)], 1)

        return TensorActing(self._online, self._box_action, self._state_width, remember)

    def _take_step(self, sample: tuple[Sequences, tf.Tensor], lr: tf.Tensor) -> tf.Tensor:
        (batch, weights), settings, adam = sample, self._settings, self._adam
        burn_in, fed = settings["burn_in"], (batch.inputs, batch.previous_actions, batch.starts)
        target = self._target.q_values(self._target.unroll(*fed, batch.memories)[0][burn_in:])
        memory = batch.memories
        if burn_in:
            _, memory = self._online.unroll(*(part[:burn_in] for part in fed), memory)
        with tf.GradientTape() as tape:
            features, _ = self._online.unroll(*(part[burn_in:] for part in fed), memory)
            errors, q_values = td_errors(batch, self._online.q_values(features), target)
            loss = mean_of_real(weights * tf.square(errors) / 2, batch.is_real)

        figures = tf.stack([loss, mean_of_real(unscale(q_values), batch.is_real)])
        limit = settings["max_grad_norm"]
        figures = descend_together(tape, {adam: loss}, {adam: lr}, figures, self._mean_over_ranks, limit)
        is_due = adam.steps % settings["target_update_period"] == 0
        tf.cond(is_due, self._move_targets, lambda: None)
        return tf.concat([figures, priorities(errors, batch.is_real, settings["priority_eta"])], axis=0)
