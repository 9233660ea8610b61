"""The two kinds of policy: how each acts, which actions it weighs in a state, and its loss."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from baselines._envs.coding import ActionCoder
from baselines._envs.unit_actions import UnitActions
from baselines._errors import UsageError
from baselines._replay.table import Column
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.layers import orthogonal_dense
from baselines._tensor.network_model import with_actions
from baselines.common.distributions import CategoricalPd, DiagGaussianPd
from baselines.mpo._loss import constraint_loss, decoupled_kls, distance_from_bounds, expectation, reweight

_HEAD_GAIN = 0.01
_LEAST_STD = 1e-6


class Candidates(NamedTuple):
    """What the target networks say about some actions in each state. All but `outputs` start with [row, action]."""

    outputs: tf.Tensor
    actions: tf.Tensor
    log_prior: tf.Tensor
    values: tf.Tensor


class Gaussian:
    """The actor's outputs are means, then stds before a softplus. The bounds of the actions are -1 and 1."""

    critic_outputs = 1

    def __init__(self, coder: ActionCoder, settings: State) -> None:
        self.unit, self._settings = UnitActions(coder, "mpo"), settings
        self.critic_inputs = size = self.unit.size
        self.column, self.to_env, self.uniform = Column((size,)), self.unit.to_env, self.unit.uniform
        temperature, alpha = _starts(settings, 10.0)
        alphas = [np.full(size, raw) for raw in (alpha, settings["init_alpha_std"])]
        self.raw_duals: list[Any] = [temperature, *alphas, temperature]  # in the order in which `loss` takes them
        self.figures: tuple[str, ...] = (
            "temperature",
            "kl_ratio/weights",
            "alpha",
            "kl_ratio/policy",
            "alpha_std",
            "kl_ratio/std",
            "std",
        )
        if settings["epsilon_penalty"] is not None:
            self.figures += ("penalty_temperature", "kl_ratio/penalty")

    def head(self) -> Any:
        head, std = orthogonal_dense(2 * self.unit.size, _HEAD_GAIN), self._settings["init_std"]
        raw_std = std + math.log(-math.expm1(-std))
        head.bias_initializer = keras.initializers.Constant(
            np.repeat(np.array([0, raw_std], np.float32), self.unit.size)
        )
        return head

    def act(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        actions, raw_std = outputs[:, : self.unit.size], outputs[:, self.unit.size :]
        if rng is not None:
            actions = actions + (np.logaddexp(raw_std, 0) + _LEAST_STD) * rng.standard_normal(actions.shape, np.float32)
        return np.minimum(np.maximum(actions, -1), 1)

    def in_env_units(self, actions: np.ndarray) -> np.ndarray:
        return self.unit.stretched(actions)

    def draw_noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray | None:
        return rng.standard_normal((*shape, self._settings["num_samples"], self.unit.size), np.float32)

    def propose(self, outputs: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Unclipped samples, and the logarithms of their equal shares."""
        mean, log_std = _mean_and_log_std(outputs[:, None])
        return mean + tf.exp(log_std) * noise, tf.fill(noise.shape[:2], -math.log(noise.shape[1]))

    def values(self, critic: Any, inputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        count, clipped = actions.shape[1], tf.reshape(tf.clip_by_value(actions, -1, 1), (-1, self.unit.size))
        repeated = tf.reshape(tf.stack([inputs] * count, axis=1), (-1, *inputs.shape[1:]))
        return tf.reshape(critic(with_actions(repeated, clipped)), (-1, count))

    def loss(
        self, outputs: tf.Tensor, old: Candidates, duals: Sequence[tf.Tensor]
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """One loss for the actor and the dual variables, and the values of `figures`."""
        (temperature, alpha, alpha_std, penalty_temperature), settings = duals, self._settings
        (mean, log_std), (old_mean, old_log_std) = _mean_and_log_std(outputs), _mean_and_log_std(old.outputs)

        weights, loss, kl = reweight(old.log_prior, old.values, temperature, settings["epsilon"])
        figures = [temperature, kl / settings["epsilon"]]
        kls = decoupled_kls(old_mean, old_log_std, mean, log_std)
        bounds = settings["epsilon_policy"], settings["epsilon_std"]
        for kl, multiplier, epsilon in zip(kls, (alpha, alpha_std), bounds, strict=True):
            loss += constraint_loss(kl, multiplier, epsilon)
            figures += [tf.reduce_mean(multiplier), tf.reduce_mean(kl) / epsilon]
        figures.append(tf.reduce_mean(tf.exp(log_std)))

        if (epsilon := settings["epsilon_penalty"]) is not None:
            penalty = reweight(old.log_prior, -distance_from_bounds(old.actions), penalty_temperature, epsilon)
            weights, loss = weights + penalty.weights, loss + penalty.temperature_loss
            figures += [penalty_temperature, penalty.kl / epsilon]

        # Fitted together, the std would shrink as soon as the mean is near the best samples.
        for half_new in ([mean, old_log_std], [old_mean, log_std]):
            loss += expectation(weights, DiagGaussianPd(tf.concat(half_new, axis=-1)[:, None]).neglogp(old.actions))
        return loss, figures


class Categorical:
    """The actor's outputs are logits, and the critic has an output for each action. The methods are `Gaussian`'s."""

    critic_inputs = 0
    column = Column((), np.int32)
    figures = ("temperature", "kl_ratio/weights", "alpha", "kl_ratio/policy", "entropy")

    def __init__(self, coder: ActionCoder, settings: State) -> None:
        self._settings, self.to_env = settings, coder.to_env
        self.critic_outputs = self._count = int(coder.space.n)
        self.raw_duals = _starts(settings, 3.0)

    def head(self) -> Any:
        return orthogonal_dense(self._count, _HEAD_GAIN)

    def uniform(self, rng: np.random.Generator, rows: int) -> np.ndarray:
        return rng.integers(self._count, size=rows)

    def act(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        return (outputs if rng is None else outputs + rng.gumbel(size=outputs.shape)).argmax(axis=1)

    def in_env_units(self, actions: np.ndarray) -> np.ndarray:
        return actions

    def draw_noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray | None:
        return None

    def propose(self, outputs: tf.Tensor, noise: None) -> tuple[tf.Tensor, tf.Tensor]:
        """Every action, and the logarithm of its probability."""
        return tf.broadcast_to(tf.range(self._count), outputs.shape), tf.nn.log_softmax(outputs)

    def values(self, critic: Any, inputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        return tf.gather(critic(tf.cast(inputs, tf.float32)), actions, batch_dims=1)

    def loss(
        self, outputs: tf.Tensor, old: Candidates, duals: Sequence[tf.Tensor]
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        (temperature, alpha), policy = duals, CategoricalPd(outputs)
        epsilon, epsilon_policy = self._settings["epsilon"], self._settings["epsilon_policy"]
        weights, loss, kl_of_weights = reweight(old.log_prior, old.values, temperature, epsilon)
        kl = tf.reduce_mean(CategoricalPd(old.outputs).kl(policy))
        loss += constraint_loss(kl, alpha, epsilon_policy) - expectation(weights, tf.nn.log_softmax(outputs))
        return loss, [
            temperature,
            kl_of_weights / epsilon,
            alpha,
            kl / epsilon_policy,
            tf.reduce_mean(policy.entropy()),
        ]


def policy_for(coder: ActionCoder, settings: State) -> Gaussian | Categorical:
    if isinstance(coder.space, spaces.Box):
        return Gaussian(coder, settings)
    if isinstance(coder.space, spaces.Discrete):
        return Categorical(coder, settings)
    raise UsageError(f"mpo needs Box or Discrete actions, and this env has {coder.space}. Use ppo2 for it.")


def _starts(settings: State, default: float) -> list[float]:
    return [default if settings[name] is None else settings[name] for name in ("init_temperature", "init_alpha")]


def _mean_and_log_std(outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    mean, raw_std = tf.split(outputs, 2, axis=-1)
    return mean, tf.math.log(tf.nn.softplus(raw_std) + _LEAST_STD)
