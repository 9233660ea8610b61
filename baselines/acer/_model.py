"""A policy with Q values, its average, its optimiser, and ACER's compiled update."""

import math
from typing import Any

import numpy as np

from baselines._mpi.communicator import Communicator
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function
from baselines._tensor.gradients import RankMean, clip_norm, flat_gradient
from baselines._tensor.optimizers import RMSProp
from baselines._tensor.policy_model import PolicyModel
from baselines._training.rollout import merge_time_and_env
from baselines.acer._average import AveragePolicy
from baselines.acer._loss import loss_terms, retrace, within_trust_region
from baselines.acer._segments import Segments
from baselines.common.policies import PolicyWithValue

# Beyond this, padding a stack of batches costs more than a further call.
_BYTES_AT_ONCE = 2**21


class Model(PolicyModel):
    """What `acer.learn` returns. `step` gives Q for all actions, and `value` their mean under the policy."""

    def __init__(self, policy: PolicyWithValue, comm: Any, **settings: Any) -> None:
        """`settings` are q_coef, ent_coef, max_grad_norm, rprop_alpha, rprop_epsilon, gamma, replay_ratio, c,
        trust_region, alpha and delta, as `learn` describes them.
        """
        super().__init__("acer", policy, comm, settings)
        self.value = self._value
        self._optimizer = RMSProp(policy.trainable_variables, settings["rprop_alpha"], settings["rprop_epsilon"])
        self._average = AveragePolicy(policy, settings["alpha"])
        self._parts |= {"optimizer": self._optimizer, "average": self._average}
        self._mean_over_ranks = RankMean(Communicator(comm))
        self._compiled_steps = compile_function(self._take_steps, xla=self._uses_xla)
        self._figure_names: list[str] = []

    def _value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        inputs, state, _ = self._policy._fed(ob, kwargs)
        return self._state_values(inputs, state)

    def _state_values(self, inputs: np.ndarray, state: Any) -> np.ndarray:
        scores = self._policy._evaluate(inputs, state=state)
        odds = np.exp(scores.outputs - scores.outputs.max(-1, keepdims=True))
        return (odds * scores.values).sum(-1) / odds.sum(-1)

    def _set_networks(self, saved: State) -> None:
        super()._set_networks(saved)
        self._average.restart()  # for a file that has no average

    def _update(self, segments: Segments, lr: float) -> dict[str, float]:
        """A gradient step on each batch in turn. The figures are those of the first."""
        segments = segments._replace(rewards=self._bootstrapped_rewards(segments), cut_short=None, last_inputs=None)
        count, size, figures = len(segments.rewards), self._stack_size(segments.inputs[0].nbytes), []
        for first in range(0, count, size):
            # Every call gets a stack of one size, so that no count needs a trace of its own.
            rows = np.arange(first, first + size)
            stack = Segments(*(None if array is None else array.take(rows, 0, mode="clip") for array in segments))
            figures.append(self._compiled_steps(stack, min(size, count - first), int(first == 0), lr))
        return dict(zip(self._figure_names, figures[0].tolist(), strict=True))

    def _stack_size(self, batch_bytes: int) -> int:
        """Enough for nearly every update, unless the batches are large."""
        ratio = self._settings["replay_ratio"]
        return 1 + min(math.ceil(ratio + 2 * math.sqrt(ratio)), math.ceil(_BYTES_AT_ONCE / batch_bytes))

    def _bootstrapped_rewards(self, segments: Segments) -> np.ndarray:
        """Where a time limit ended an episode, the discounted value of its last state joins the reward."""
        if segments.cut_short is None or not len(segments.last_inputs):
            return segments.rewards
        state = None if segments.state is None else self._states_at_time_limits(segments)
        rewards = segments.rewards.copy()
        rewards[segments.cut_short] += self._settings["gamma"] * self._state_values(segments.last_inputs, state)
        return rewards

    def _states_at_time_limits(self, segments: Segments) -> np.ndarray:
        """The recurrent state that goes with each of `last_inputs`."""
        batch, env = np.nonzero(segments.cut_short.any(axis=1))
        inputs, dones = (array[batch, :, env].swapaxes(0, 1) for array in (segments.inputs[:, :-1], segments.dones))
        starts = np.concatenate([np.zeros_like(dones[:1]), dones[:-1]])
        state = segments.state[batch, env]
        after = self._policy._evaluate(merge_time_and_env(inputs), state=state, starts=starts.ravel()).states
        sequences = np.zeros(segments.state.shape[:2], int)
        sequences[batch, env] = np.arange(len(batch))
        batch, time, env = np.nonzero(segments.cut_short)
        return after.reshape(*dones.shape, -1)[time, sequences[batch, env]]

    def _take_steps(self, stack: Segments, count: tf.Tensor, measured: tf.Tensor, lr: tf.Tensor) -> tf.Tensor:
        """Steps on the first `count` batches. If `measured` is 1 and not 0, it gives the figures of the first."""

        def batch(index: Any) -> Segments:
            return Segments(*(None if array is None else tf.gather(array, index) for array in stack))

        def plain_step(index: tf.Tensor) -> tuple[tf.Tensor]:
            self._plain_step(batch(index), lr)
            return (index + 1,)

        figures = tf.cond(
            measured > 0, lambda: self._measured_step(batch(0), lr), lambda: tf.zeros(len(self._figure_names))
        )
        if stack.rewards.shape[0] > 1:
            tf.while_loop(lambda index: index < count, plain_step, (measured,), parallel_iterations=1)
        return figures

    def _plain_step(self, batch: Segments, lr: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            policy_loss, q_loss, _ = self._losses(tape, batch)
            loss = policy_loss + q_loss
        (gradient,) = self._mean_over_ranks(flat_gradient(tape, loss, self._optimizer.variables))
        self._apply(gradient, lr)

    def _measured_step(self, batch: Segments, lr: tf.Tensor) -> tf.Tensor:
        """The same step, but the log's two gradient norms take a backward pass each."""
        with tf.GradientTape(persistent=True) as tape:
            *losses, figures = self._losses(tape, batch)
        of_policy, of_q = (flat_gradient(tape, loss, self._optimizer.variables) for loss in losses)
        if self._settings["trust_region"]:
            figures |= {"norm_grads_q": tf.norm(of_q), "norm_grads_policy": tf.norm(of_policy)}
        gradient, means = self._mean_over_ranks(of_policy + of_q, tf.stack(list(figures.values())))
        self._apply(gradient, lr)
        self._figure_names = [*figures, "norm_grads"]
        return tf.concat([means, [tf.norm(gradient)]], axis=0)

    def _apply(self, gradient: tf.Tensor, lr: tf.Tensor) -> None:
        self._optimizer.apply(clip_norm(gradient, self._settings["max_grad_norm"]), lr)
        self._average.follow()

    def _losses(self, tape: tf.GradientTape, batch: Segments) -> tuple[tf.Tensor, tf.Tensor, dict[str, tf.Tensor]]:
        """What the policy and what Q should descend, recorded on `tape`, and the figures for the log."""
        settings, (steps, envs) = self._settings, batch.rewards.shape
        inputs = tf.reshape(batch.inputs, (-1, *batch.inputs.shape[2:]))
        starts = tf.concat([tf.zeros(envs, tf.bool), tf.reshape(batch.dones, [-1])], axis=0)
        pd, q = self._policy(inputs, batch.state, starts)
        all_probs, q = (tf.reshape(rows, (steps + 1, envs, -1)) for rows in (tf.nn.softmax(pd.flatparam()), q))
        with tape.stop_recording():
            targets = retrace(all_probs, q, batch, settings["gamma"])
        probs = all_probs[:-1]
        with tf.GradientTape() as by_probs:
            by_probs.watch(probs)
            terms = loss_terms(probs, q[:-1], targets, batch, settings["c"])
            policy_loss = terms.loss_f + terms.loss_bc - settings["ent_coef"] * terms.entropy
        q_loss = settings["q_coef"] * terms.loss_q
        figures = {"loss": policy_loss + q_loss, "loss_policy": terms.loss_f + terms.loss_bc, **terms._asdict()}
        if not settings["trust_region"]:
            return policy_loss, q_loss, figures

        with tape.stop_recording():
            average = tf.nn.softmax(self._average.logits(inputs[:-envs], batch.state, starts[:-envs]))
            ascent = -steps * envs * by_probs.gradient(policy_loss, probs)
            ascent, norms = within_trust_region(ascent, probs, tf.reshape(average, probs.shape), settings["delta"])
        return -tf.reduce_sum(probs * ascent) / (steps * envs), q_loss, figures | norms
