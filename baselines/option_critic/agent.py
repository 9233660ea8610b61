"""The returns of options, and the losses of their actions, their values, their stopping and their chooser."""

from typing import Any, NamedTuple

import numpy as np

from baselines import kit
from baselines.kit import tf
from baselines.ppo2 import agent as ppo2

from .policy import OptionPolicy, arrival_values, logistic, option_chances


class Batch(NamedTuple):
    """One row for each step. The first four are the collector's columns."""

    previous: Any
    running: Any
    is_drawn: Any
    parameters: Any
    steps: Any
    """PPO2's batch, whose values are the running options'. It has no likelihoods: they follow from `parameters`."""
    stop_advantages: Any
    """How much more the previous option is worth than stopping it."""
    option_advantages: Any

    def take(self, rows: tf.Tensor) -> "Batch":
        flat = tf.reshape(rows, [-1])
        return Batch(*(part.take(rows) if part is self.steps else tf.gather(part, flat) for part in self))


class Agent:
    """The options and one optimiser. `learn` describes the settings."""

    shaping = ("num_options", "interest")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        num_options: int,
        interest: bool,
        deliberation_cost: float,
        option_ent_coef: float,
        vf_coef: float,
        max_grad_norm: float | None,
    ) -> None:
        self.deliberation_cost, self.option_ent_coef, self.vf_coef = deliberation_cost, option_ent_coef, vf_coef
        self.policy = OptionPolicy(spec, network, num_options, interest)
        self.optimizer = kit.Adam(self.policy, epsilon=1e-5, max_grad_norm=max_grad_norm)

    def batch_of(self, steps: kit.State, gamma: float, lam: float) -> Batch:
        """For what an `OptionCollector` gave."""
        policy, shape = self.policy, steps["rewards"].shape
        rows = {name: kit.merge_time_and_env(column) for name, column in steps.items()}
        now, later = policy.evaluate(rows["obs"]), policy.evaluate(rows["next_obs"])
        running, next_heads, has_next = rows["running"], policy.heads(later.outputs), ~rows["is_terminal"]
        taken = (running * now.values).sum(1)
        state_values = (option_chances(policy.heads(now.outputs)) * now.values).sum(1)

        # A stop is charged to the step that leads to it, so that Q(s, o) is the same for a new option as for an old.
        costs = gamma * self.deliberation_cost * has_next * (running * logistic(next_heads.stops)).sum(1)
        arrivals = np.where(has_next, arrival_values(next_heads, later.values, running), 0).reshape(shape)
        returns = lambda_returns(steps, costs.reshape(shape), taken.reshape(shape), arrivals, gamma, lam).ravel()

        samples = rows["actions"].astype(policy.family.sample_dtype().as_numpy_dtype)
        return Batch(
            **{name: rows[name] for name in Batch._fields[:4]},
            steps=ppo2.Batch(rows["obs"], samples, returns, taken, None, None, rows.get("mask")),
            stop_advantages=(rows["previous"] * now.values).sum(1) - state_values + self.deliberation_cost,
            option_advantages=returns - state_values,
        )

    def update(self, batch: Any, minibatches: tf.Tensor, now: ppo2.Coefficients) -> kit.Metrics:
        return ppo2.take_steps(self.optimizer, lambda minibatch: self.gradient(minibatch, now), batch, minibatches, now)

    def loss(self, batch: Batch, now: ppo2.Coefficients) -> tuple[tf.Tensor, kit.Metrics]:
        policy: Any = self.policy
        steps, running = batch.steps, batch.running
        (whole, q_values), old = policy(steps.obs), policy.policy_head.pdfromflat(batch.parameters)
        pd, old_pd = (policy.action_distribution(each, running, steps.mask) for each in (whole, old))
        steps = steps._replace(old_neglogps=old_pd.neglogp(steps.samples))
        advantages = kit.standardize(steps.returns - steps.old_values)
        terms = ppo2.loss_terms(pd, tf.reduce_sum(running * q_values, 1), steps, advantages, now)

        heads = policy.heads(whole.outputs)
        stops = tf.reduce_sum(batch.previous * tf.sigmoid(heads.stops), 1)  # 0 at an episode's first step
        chances, old_chances = option_chances(heads), option_chances(policy.heads(old.outputs))
        ratio = tf.reduce_sum(running * chances, 1) / tf.reduce_sum(running * old_chances, 1)
        of_draws = tf.where(batch.is_drawn, batch.option_advantages, 0.0)  # an option that goes on wasn't chosen here
        terms |= {
            "loss/stop_loss": tf.reduce_mean(stops * batch.stop_advantages),
            "loss/option_loss": kit.clipped_surrogate(ratio, of_draws, now.cliprange),
            "loss/option_entropy": -tf.reduce_mean(tf.reduce_sum(chances * tf.math.log(chances), 1)),
        }
        of_actions = terms["loss/policy_loss"] - now.ent_coef * terms["loss/policy_entropy"]
        of_chooser = terms["loss/option_loss"] - self.option_ent_coef * terms["loss/option_entropy"]
        return of_actions + of_chooser + terms["loss/stop_loss"] + self.vf_coef * terms["loss/value_loss"], terms

    def gradient(self, batch: Any, now: ppo2.Coefficients) -> tuple[tf.Tensor, kit.Metrics]:
        """The gradient and the metrics, both averaged over ranks."""
        with tf.GradientTape() as tape:
            loss, terms = self.loss(batch, now)
        (gradient,), terms = self.optimizer.mean_over_ranks.with_metrics([self.optimizer.gradient(tape, loss)], terms)
        return gradient, terms


def lambda_returns(
    steps: kit.State, costs: np.ndarray, taken: np.ndarray, arrivals: np.ndarray, gamma: float, lam: float
) -> np.ndarray:
    """[time, env]. `taken` are the running options' values, and `arrivals` those of the states that they reach."""
    dones, next_values = steps["is_last"], arrivals.copy()
    # The share of the return that goes on with the next step does so under the option which that step really had.
    next_values[:-1] += np.where(dones[:-1], 0, lam * (taken[1:] - arrivals[:-1]))
    rollout = kit.Rollout(
        obs=steps["obs"],
        samples=steps["actions"],
        rewards=steps["rewards"] - costs,
        starts=~steps["previous"].any(-1),
        dones=dones,
        mask=None,
        next_obs=steps["next_obs"][-1],
        cut_short={},
        values=taken,
        next_values=next_values,
    )
    return taken + kit.estimate_advantages(rollout, gamma, lam)
