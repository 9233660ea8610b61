"""A policy with Q values, its moving average, and ACER's gradient steps."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

from .losses import loss_terms, retrace, within_trust_region
from .segments import Segments, softmax

# Beyond this, padding a stack of batches costs more than a further call.
BYTES_AT_ONCE = 2**21


class Agent:
    """An actor-critic whose `step` gives Q for all actions, and whose `value` is their mean under the policy."""

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        q_coef: float,
        ent_coef: float,
        max_grad_norm: float | None,
        rprop_alpha: float,
        rprop_epsilon: float,
        gamma: float,
        replay_ratio: float,
        c: float,
        trust_region: bool,
        alpha: float,
        delta: float,
    ) -> None:
        kit.action_count(spec)  # refuses all but Discrete actions
        self.q_coef, self.ent_coef, self.gamma, self.replay_ratio = q_coef, ent_coef, gamma, replay_ratio
        self.c, self.trust_region, self.delta = c, trust_region, delta
        self.policy = kit.ActorCritic(spec, network, recurrent=True, estimate_q=True)
        self.optimizer = kit.RMSProp(self.policy, decay=rprop_alpha, epsilon=rprop_epsilon, max_grad_norm=max_grad_norm)
        self.average = AveragePolicy(self.policy, alpha)

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        obs, state, _ = self.policy.fed(ob, kwargs, self.policy.training_state_width)
        return self.state_values(obs, state)

    def state_values(self, obs: np.ndarray, state: Any) -> np.ndarray:
        scores = self.policy.evaluate(obs, state=state)
        return (softmax(scores.outputs) * scores.values).sum(-1)

    def train(self, update: Callable[..., kit.Metrics], segments: Segments, lr: float) -> kit.Metrics:
        """A gradient step on each batch in turn, by the compiled `update`. The metrics are those of the first."""
        segments = segments._replace(rewards=self.bootstrapped_rewards(segments), cut_short=None, last_obs=None)
        # All stacks have one size, which is enough for nearly every update, so that no count needs a trace of its own.
        usual = math.ceil(self.replay_ratio + 2 * math.sqrt(self.replay_ratio))
        count, size = len(segments.obs), 1 + min(usual, math.ceil(BYTES_AT_ONCE / segments.obs[0].nbytes))
        metrics = []
        for first in range(0, count, size):
            rows = np.arange(first, first + size)
            stack = Segments(*(None if array is None else array.take(rows, 0, mode="clip") for array in segments))
            metrics.append(update(stack, min(size, count - first), int(first == 0), lr))
        return metrics[0]

    def update(self, stack: Segments, count: tf.Tensor, measured: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        """Steps on the first `count` batches. It gives the first one's metrics if `measured` is 1, and zeros if 0."""
        names: list[str] = []

        def measured_step() -> kit.Metrics:
            metrics = self.measured_step(stack.batch(0), lr)
            names[:] = metrics
            return metrics

        def plain_step(index: tf.Tensor) -> tuple[tf.Tensor]:
            with tf.GradientTape() as tape:
                policy_loss, q_loss, _ = self.losses(tape, stack.batch(index))
                loss = policy_loss + q_loss
            self.optimizer.minimize(tape, loss, lr)
            self.average.follow()
            return (index + 1,)

        metrics = tf.cond(measured > 0, measured_step, lambda: dict.fromkeys(names, tf.zeros(())))
        if stack.rewards.shape[0] > 1:
            tf.while_loop(lambda index: index < count, plain_step, (measured,), parallel_iterations=1)
        return metrics

    def measured_step(self, batch: Segments, lr: tf.Tensor) -> kit.Metrics:
        """A step with metrics, whose two gradient norms take a backward pass each. Layers' penalties count as Q's."""
        with tf.GradientTape(persistent=True) as tape:
            policy_loss, q_loss, metrics = self.losses(tape, batch)
        of_policy = kit.flat_gradient(tape, policy_loss, self.optimizer.variables)
        of_q = self.optimizer.gradient(tape, q_loss)
        if self.trust_region:
            metrics |= {"norm_grads_q": tf.norm(of_q), "norm_grads_policy": tf.norm(of_policy)}
        (gradient,), metrics = self.optimizer.mean_over_ranks.with_metrics([of_policy + of_q], metrics)
        self.optimizer.apply(gradient, lr)
        self.average.follow()
        return metrics | {"norm_grads": tf.norm(gradient)}

    def losses(self, tape: tf.GradientTape, batch: Segments) -> tuple[tf.Tensor, tf.Tensor, kit.Metrics]:
        """What the policy and what Q should descend, recorded on `tape`, and the metrics."""
        steps, envs = batch.rewards.shape
        obs = tf.reshape(batch.obs, (-1, *batch.obs.shape[2:]))
        starts = tf.concat([tf.zeros(envs, tf.bool), tf.reshape(batch.dones, [-1])], axis=0)
        if self.trust_region:  # first, because a layer keeps only the add_loss terms of its latest call
            with tape.stop_recording():
                average = tf.nn.softmax(self.average.logits(obs[:-envs], batch.state, starts[:-envs]))
        pd, q = self.policy(obs, batch.state, starts)
        all_probs, q = (tf.reshape(rows, (steps + 1, envs, -1)) for rows in (tf.nn.softmax(pd.flatparam()), q))
        with tape.stop_recording():
            targets = retrace(all_probs, q, batch, self.gamma)
        probs = all_probs[:-1]
        with tf.GradientTape() as by_probs:
            by_probs.watch(probs)
            terms = loss_terms(probs, q[:-1], targets, batch, self.c)
            policy_loss = terms.loss_f + terms.loss_bc - self.ent_coef * terms.entropy
        q_loss = self.q_coef * terms.loss_q
        metrics = {"loss": policy_loss + q_loss, "loss_policy": terms.loss_f + terms.loss_bc, **terms._asdict()}
        if not self.trust_region:
            return policy_loss, q_loss, metrics

        with tape.stop_recording():
            ascent = -steps * envs * by_probs.gradient(policy_loss, probs)
            ascent, norms = within_trust_region(ascent, probs, tf.reshape(average, probs.shape), self.delta)
        return -tf.reduce_sum(probs * ascent) / (steps * envs), q_loss, metrics | norms

    def bootstrapped_rewards(self, segments: Segments) -> np.ndarray:
        """Where a time limit ended an episode, the discounted value of its last state joins the reward."""
        if segments.cut_short is None or not len(segments.last_obs):
            return segments.rewards
        state = None if segments.state is None else self.states_at_time_limits(segments)
        rewards = segments.rewards.copy()
        rewards[segments.cut_short] += self.gamma * self.state_values(segments.last_obs, state)
        return rewards

    def states_at_time_limits(self, segments: Segments) -> np.ndarray:
        """The recurrent state that goes with each of `last_obs`."""
        batch, env = np.nonzero(segments.cut_short.any(axis=1))
        obs, dones = (array[batch, :, env].swapaxes(0, 1) for array in (segments.obs[:, :-1], segments.dones))
        starts = np.concatenate([np.zeros_like(dones[:1]), dones[:-1]]).ravel()
        after = self.policy.evaluate(kit.merge_time_and_env(obs), None, segments.state[batch, env], starts).states
        sequences = np.zeros(segments.state.shape[:2], int)
        sequences[batch, env] = np.arange(len(batch))
        batch, time, env = np.nonzero(segments.cut_short)
        return after.reshape(*dones.shape, -1)[time, sequences[batch, env]]


class AveragePolicy:
    """A moving average of the weights that lead to a policy's logits. The trust region is centred at it.

    It runs the policy's own layers on those weights, so it also works for a network that Keras can't copy.
    """

    def __init__(self, policy: kit.ActorCritic, decay: float) -> None:
        self.policy, self.decay = policy, decay
        self.followed = [x for x in kit.weights_of(policy.policy_network, policy.policy_head.head) if x.trainable]
        self.flat = tf.Variable(self.current(), trainable=False)

    def logits(self, obs: tf.Tensor, state: Any, starts: Any) -> tf.Tensor:
        """The arguments are the policy's."""
        policy, network = self.policy, self.policy.policy_network
        standard = policy.standardize(tf.cast(obs, tf.float32))
        with keras.StatelessScope(list(zip(self.followed, kit.unflatten(self.flat, self.followed), strict=True))):
            if policy.state_width:
                return policy.policy_head.head(network.unroll(standard, state[:, : policy.state_width], starts)[0])
            return policy.policy_head.head(network(standard, training=False))

    def current(self) -> tf.Tensor:
        return kit.flatten([weight.value for weight in self.followed])

    def follow(self) -> None:
        self.flat.assign_sub((1 - self.decay) * (self.flat - self.current()))

    def restart(self) -> None:
        """The model calls this once it has loaded a file that has no average."""
        self.flat.assign(self.current())

    def get_state(self) -> kit.State:
        return {"weights": self.flat.numpy()}

    def set_state(self, state: kit.State) -> None:
        self.flat.assign(state["weights"])
