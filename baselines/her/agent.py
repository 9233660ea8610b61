"""HER's actor and critic, their losses and their gradient step. Actions run from -1 to 1."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

from .normalizer import Normalizer
from .policy import GoalPolicy, Inputs
from .replay import Sample


def return_bounds(lowest: float, highest: float, gamma: float, clip_return: bool) -> tuple[float, float]:
    """The returns that rewards in this range allow. Without `clip_return`, only the upper bound is kept."""
    steps = 1 / (1 - gamma) if gamma < 1 else math.inf
    return min(lowest, -1) * steps if clip_return else -math.inf, highest * steps if highest > 0 else 0.0


def critic_loss(values: tf.Tensor, targets: tf.Tensor, bounds: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
    return kit.squared_error(values[None], tf.clip_by_value(targets, *bounds))


def actor_loss(values: tf.Tensor, actions: tf.Tensor, action_l2: float) -> tf.Tensor:
    """`values` are the critic's for the actor's `actions`."""
    return action_l2 * tf.reduce_mean(tf.square(actions)) - tf.reduce_mean(values)


def cloning_loss(actions: tf.Tensor, shown: tf.Tensor, advantages: tf.Tensor | None) -> tf.Tensor:
    """A sum over demonstrated steps. The Q-filter gives `advantages`: how much better each shown action is."""
    errors = tf.reduce_sum(tf.square(actions - shown), axis=1)
    return tf.reduce_sum(errors if advantages is None else tf.where(advantages > 0, errors, 0))


class Agent:
    """A deterministic actor and a critic, each with a target. `learn` describes the settings."""

    shaping = ("max_u", "relative_goals", "clip_obs", "norm_eps", "norm_clip")
    kept = ("clip_obs", "norm_eps", "normalize_rewards")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        *,
        max_u: float | None,
        relative_goals: bool,
        clip_obs: float,
        norm_eps: float,
        norm_clip: float,
        gamma: float,
        polyak: float,
        action_l2: float,
        clip_return: bool,
        noise_eps: float,
        random_eps: float,
        bc_loss: bool,
        q_filter: bool,
        demo_batch_size: int,
        prm_loss_weight: float,
        aux_loss_weight: float,
        normalize_rewards: bool = False,
    ) -> None:
        self.gamma, self.polyak, self.action_l2, self.clip_return = gamma, polyak, action_l2, clip_return
        self.bc_loss, self.q_filter, self.demo_batch_size = bc_loss, q_filter, demo_batch_size
        self.prm_loss_weight, self.aux_loss_weight = prm_loss_weight, aux_loss_weight
        self.normalize_rewards, self.reward_range = normalize_rewards, [0.0, 0.0]
        self.mean_over_ranks = kit.mean_over_ranks()

        layout, action_size = kit.GoalLayout(spec.observation_space), kit.unit_actions(spec).size
        size = layout.observation_size + layout.goal_size
        self.statistics = Normalizer(size, norm_eps, norm_clip, comm=self.mean_over_ranks.communicator.comm)
        self.inputs = Inputs(layout, self.statistics, clip_obs, relative_goals)

        def build(outputs: int, action_size: int = 0) -> Any:
            torso = network.torso(spec, shape=(size,), images=layout.images, action_size=action_size)
            for layer in torso.layers if network.name == "mlp" else ():
                if isinstance(layer, keras.layers.Dense):  # its orthogonal start suits tanh, and is too large here
                    layer.kernel.assign(keras.initializers.GlorotUniform()(layer.kernel.shape))
            return keras.Sequential([keras.Input((size + action_size,)), torso, keras.layers.Dense(outputs)])

        kit.expect_copies(4)
        self.actor, self.target_actor = build(action_size), build(action_size)
        self.critic, self.target_critic = build(1, action_size), build(1, action_size)
        kit.polyak([self.target_actor, self.target_critic], [self.actor, self.critic])
        self.actor_optimizer, self.critic_optimizer = kit.Adam(self.actor), kit.Adam(self.critic)

        self.policy = GoalPolicy(spec, self.actor, self.inputs, self.ask, noise_eps, random_eps)
        if max_u is not None:
            self.policy.actions.centre, self.policy.actions.radius = np.outer([0, max_u], np.ones(action_size))
        specs = tf.TensorSpec((None, size)), tf.TensorSpec((None, action_size))
        self._graphs = [
            kit.compile_for_any_batch(functools.partial(_actions_and_values, *pair), *specs)
            for pair in ((self.actor, self.critic), (self.target_actor, self.target_critic))
        ]

    def prepare(self, batches: Sample) -> tuple[kit.Transitions, tuple[float, float]]:
        """Samples as `update` takes them, and the bounds of their targets. All ranks call this together."""
        seen = self.mean_over_ranks.communicator.gather([*self.reward_range, batches.r.min(), batches.r.max()])
        self.reward_range = [float(np.min(seen)), float(np.max(seen))]
        lowest, highest = (reward / self.reward_unit for reward in self.reward_range)
        obs, next_obs = self.inputs(batches.o, batches.ag, batches.g), self.inputs(batches.o_2, batches.ag_2, batches.g)
        discounts = np.float32(self.gamma) * ~batches.is_terminal
        transitions = kit.Transitions(obs, batches.u, batches.r / self.reward_unit, discounts, next_obs)
        return transitions, return_bounds(lowest, highest, self.gamma, self.clip_return)

    def update(self, batch: kit.Transitions, bounds: Any, critic_lr: tf.Tensor, actor_lr: tf.Tensor) -> kit.Metrics:
        """One gradient step of the critic and the actor. The batch's last rows are those of demonstrations."""
        _, next_values = _actions_and_values(self.target_actor, self.target_critic, batch.next_obs)
        with tf.GradientTape() as tape:
            taken_values = self.critic(kit.with_actions(batch.obs, batch.actions), training=True)[:, 0]
            loss = critic_loss(taken_values, batch.returns + batch.discounts * next_values, bounds)
        gradients, metrics = [self.critic_optimizer.gradient(tape, loss)], {"loss/critic_loss": loss}

        with tf.GradientTape() as tape:
            actions = tf.tanh(self.actor(batch.obs, training=True))
            values = self.critic(kit.with_actions(batch.obs, actions))[:, 0]
            loss = actor_loss(values, actions, self.action_l2)
            if self.bc_loss:
                shown = slice(-self.demo_batch_size, None)
                advantages = (taken_values - values)[shown] if self.q_filter else None
                metrics["loss/cloning_loss"] = cloning = cloning_loss(actions[shown], batch.actions[shown], advantages)
                loss = self.prm_loss_weight * loss + self.aux_loss_weight * cloning
        gradients.append(self.actor_optimizer.gradient(tape, loss))

        (of_critic, of_actor), metrics = self.mean_over_ranks.with_metrics(
            gradients, metrics | {"loss/actor_loss": loss}
        )
        ranks = self.mean_over_ranks.communicator.size  # OpenAI Baselines sums their gradients
        self.critic_optimizer.apply(of_critic * ranks, critic_lr)
        self.actor_optimizer.apply(of_actor * ranks, actor_lr)
        return metrics

    def move_targets(self) -> None:
        kit.polyak([self.target_actor, self.target_critic], [self.actor, self.critic], 1.0 - self.polyak)

    @property
    def reward_unit(self) -> float:
        """The reward that is 1 to the critic."""
        return (max(map(abs, self.reward_range)) or 1.0) if self.normalize_rewards else 1.0

    def ask(self, parts: Sequence[np.ndarray], actions: Any = None, of_targets: bool = False) -> tuple[Any, Any]:
        """For observations, achieved goals and goals: the given actions or else the actor's, and their values."""
        actions, values = self._graphs[bool(of_targets)](self.inputs(*parts), actions)
        return actions, values * self.reward_unit

    def step(self, obs: Any, **extra_feed: Any) -> tuple[np.ndarray, None, None, None]:
        """Deterministic actions for a Dict observation or a batch. A batch of one gives a bare action."""
        return self.get_actions(obs["observation"], obs["achieved_goal"], obs["desired_goal"]), None, None, None

    def get_actions(
        self,
        o: Any,
        ag: Any,
        g: Any,
        noise_eps: float = 0.0,
        random_eps: float = 0.0,
        use_target_net: bool = False,
        compute_Q: bool = False,
    ) -> Any:
        """The env's actions for observations, achieved goals and goals. A batch of one gives a bare action.

        With `compute_Q` it gives [actions, values], with a column of values for the actions without noise.
        """
        own, values = self.ask(self.inputs.layout.encode(o, ag, g), of_targets=use_target_net)
        actions = self.policy.actions.to_env(self.policy.noisy(own, self.policy.rng, noise_eps, random_eps))
        actions = actions[0] if len(actions) == 1 else actions
        return [actions, values[:, None]] if compute_Q else actions

    def get_state(self) -> kit.State:
        return {"reward_range": {"bounds": self.reward_range}}

    def set_state(self, state: kit.State) -> None:
        self.reward_range = list(state.get("reward_range", {}).get("bounds", (0.0, 0.0)))


def _actions_and_values(actor: Any, critic: Any, obs: tf.Tensor, actions: Any = None) -> tuple[tf.Tensor, tf.Tensor]:
    actions = tf.tanh(actor(obs)) if actions is None else actions
    return actions, critic(kit.with_actions(obs, actions))[:, 0]
