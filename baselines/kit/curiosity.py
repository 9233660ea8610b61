"""Curiosity: a bonus for steps whose outcome a forward model doesn't know yet."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces

from baselines._entrance.spec import EnvSpec
from baselines._envs.spaces import leaves
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.compilation import Metrics
from baselines.kit.novelty import DiscountedSums, Novelty
from baselines.kit.rollouts import Rollout
from baselines.kit.run import Run

CuriosityMethod: TypeAlias = Literal["icm", "disagreement"] | None

WIDTH, IMAGE_WIDTH, LAYERS = 64, 256, 2
MINIBATCH = 128
INVERSE_WEIGHT = 0.8
MEMBERS, DROPPED_SHARE = 5, 0.2
_LARGEST_GAMMA = 0.99  # of the sums that scale the bonus, which no episode's end stops


class ActionRows:
    """Actions of any space as rows of floats: one-hot for each choice, and a Box's as the env took them."""

    def __init__(self, spec: EnvSpec) -> None:
        self._coder = spec.actions
        self._parts: list[tuple[Any, int]] = []
        for (leaf,) in leaves(spec.action_space):
            if isinstance(leaf, spaces.Box | spaces.MultiBinary):
                self._parts.append((type(leaf), math.prod(leaf.shape)))
            else:
                sizes = np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec)
                self._parts += [(spaces.Discrete, int(size)) for size in sizes]
        self.size = sum(size for _, size in self._parts)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        taken = self._coder.to_samples(self._coder.to_env(samples)).reshape(len(samples), -1)
        edges = np.cumsum([1 if kind is spaces.Discrete else size for kind, size in self._parts])
        columns = zip(self._parts, np.split(taken, edges[:-1], axis=1), strict=True)
        rows = [own == np.arange(size) if kind is spaces.Discrete else own for (kind, size), own in columns]
        return np.hstack(rows, dtype=np.float32)

    def losses(self, rows: tf.Tensor, guesses: tf.Tensor) -> tf.Tensor:
        """For each row, the sum of the choices' cross-entropies and of a Box's squared errors."""
        kinds, sizes = zip(*self._parts, strict=True)
        terms = []
        for kind, true, guess in zip(kinds, tf.split(rows, sizes, 1), tf.split(guesses, sizes, 1), strict=True):
            if kind is spaces.Discrete:
                terms.append(-true * tf.nn.log_softmax(guess))
            elif issubclass(kind, spaces.MultiBinary):
                terms.append(tf.nn.sigmoid_cross_entropy_with_logits(true, guess))
            else:
                terms.append(tf.square(guess - true))
        return tf.reduce_sum(tf.concat(terms, axis=1), axis=1)


class Curiosity(Novelty):
    """An encoder, and forward models of its features. The columns are obs, `actions(samples)` and the next obs."""

    method: str

    def __init__(self, spec: EnvSpec, members: int) -> None:
        super().__init__(spec, IMAGE_WIDTH if spec.observations.has_pixels else WIDTH)
        self.actions, self.encoder = ActionRows(spec), self.network(LAYERS)
        self.forward_models = [self.network(LAYERS, self.width + self.actions.size) for _ in range(members)]
        self.columns = self.obs_column, tf.TensorSpec((None, self.actions.size)), self.obs_column

    @staticmethod
    def of(method: CuriosityMethod, spec: EnvSpec) -> "Curiosity | None":
        return None if method is None else Icm(spec) if method == Icm.method else Disagreement(spec)

    def features(self, obs: tf.Tensor) -> tf.Tensor:
        return self.encoder(self.standard(obs))

    def predictions(self, features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """Of the next features: [member, row, feature]. No gradient reaches the encoder through them."""
        inputs = tf.concat([tf.stop_gradient(features), actions], axis=1)
        return tf.stack([model(inputs) for model in self.forward_models])

    def forward_errors(self, features: tf.Tensor, actions: tf.Tensor, next_features: tf.Tensor) -> tf.Tensor:
        return tf.square(self.predictions(features, actions) - tf.stop_gradient(next_features))

    def get_state(self) -> State:
        return super().get_state() | {"method": self.method}

    def set_state(self, state: State) -> None:
        """A model of the other method passes on only its policy."""
        if state["method"] == self.method:
            super().set_state(state)


class Icm(Curiosity):
    """The forward model's error, in features that serve to tell the action (Pathak et al., 2017, arXiv:1705.05363)."""

    method = "icm"

    def __init__(self, spec: EnvSpec) -> None:
        super().__init__(spec, members=1)
        self.inverse_model = self.network(1, 2 * self.width, self.actions.size)
        self.prepare([], [self.encoder, self.inverse_model, *self.forward_models], self.columns)

    def error(self, *columns: tf.Tensor) -> tf.Tensor:
        obs, actions, next_obs = columns
        return tf.reduce_mean(self.forward_errors(self.features(obs), actions, self.features(next_obs)), axis=(0, 2))

    def loss(self, seed: tf.Tensor, *columns: tf.Tensor) -> tuple[tf.Tensor, Metrics]:
        obs, actions, next_obs = columns
        before, after = self.features(obs), self.features(next_obs)
        forward = tf.reduce_mean(self.forward_errors(before, actions, after))
        inverse = tf.reduce_mean(self.actions.losses(actions, self.inverse_model(tf.concat([before, after], axis=1))))
        loss = INVERSE_WEIGHT * inverse + (1 - INVERSE_WEIGHT) * forward
        return loss, {"loss/forward_loss": forward, "loss/inverse_loss": inverse}


class Disagreement(Curiosity):
    """The variance of several forward models, in fixed random features (Pathak et al., 2019, arXiv:1906.04161)."""

    method = "disagreement"

    def __init__(self, spec: EnvSpec) -> None:
        super().__init__(spec, MEMBERS)
        self.prepare([self.encoder], self.forward_models, self.columns)

    def error(self, *columns: tf.Tensor) -> tf.Tensor:
        obs, actions, _ = columns
        return tf.reduce_mean(tf.math.reduce_variance(self.predictions(self.features(obs), actions), axis=0), axis=1)

    def loss(self, seed: tf.Tensor, *columns: tf.Tensor) -> tuple[tf.Tensor, Metrics]:
        obs, actions, next_obs = columns
        errors = self.forward_errors(self.features(obs), actions, self.features(next_obs))
        is_kept = tf.random.stateless_uniform(tf.shape(errors), seed) >= DROPPED_SHARE
        loss = MEMBERS * tf.reduce_mean(tf.where(is_kept, errors, 0.0)) / (1 - DROPPED_SHARE)
        return loss, {"loss/forward_loss": tf.reduce_mean(errors)}


def curiosity_bonus(run: Run, coef: Any, lr: Any, gamma: float, steps: int) -> Callable[[Rollout], Rollout]:
    """A function that adds the bonus to the rewards of a rollout that has `reached`, and then learns from it.

    `coef` and `lr` are the run's options curiosity_coef and curiosity_lr, and `steps` the gradient steps for each
    rollout. Unless the agent has a `curiosity`, rollouts pass as they are.
    """
    if not isinstance(curiosity := getattr(run.model.agent, "curiosity", None), Curiosity):
        run.refuse(["curiosity_coef", "curiosity_lr"], "applies only to curiosity. Set that too, or leave this out.")
        return lambda rollout: rollout
    current_coef, current_lr = run.schedule("curiosity_coef", coef), run.schedule("curiosity_lr", lr)
    discounted_sums = run.track("curiosity_sums", DiscountedSums(run.env.num_envs))

    def add_bonus(rollout: Rollout) -> Rollout:
        size = rollout.rewards.size
        actions = curiosity.actions(rollout.samples.reshape(size, *rollout.samples.shape[2:]))
        columns = rollout.obs.reshape(size, -1), actions, rollout.reached.reshape(size, -1)
        curiosity.observe(columns[2])
        errors = curiosity.errors(*columns).reshape(rollout.rewards.shape)
        bonus = curiosity.scaled(errors, discounted_sums(errors, min(gamma, _LARGEST_GAMMA)))
        minibatches = run.rng.integers(size, size=(steps, min(size, MINIBATCH)), dtype=np.int32)
        metrics = curiosity.train(columns, minibatches, current_lr(), int(run.rng.integers(2**31)))
        run.log(metrics | {"bonus_mean": curiosity.mean(bonus)})
        return dataclasses.replace(rollout, rewards=(rollout.rewards + current_coef() * bonus).astype(np.float32))

    return add_bonus
