"""Stepping the training env, and exploring by noise on the weights (Plappert et al., 2018, arXiv:1706.01905)."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

_FIRST_SCALE, _ADAPTATION = 0.01, 1.01
_FORBIDDEN = -1e9  # finite, so that a forbidden action adds 0 to the divergence


class ParameterNoise:
    """Gaussian noise of deviation `scale` on the action stream's dense layers, with a draw for each env.

    Noise on the state's stream would shift all Q-values of a state alike, and so change nothing.
    """

    def __init__(self, network: kit.QNetwork, num_envs: int, rng: np.random.Generator) -> None:
        self._network, self._rng = network, rng
        self.scale = _FIRST_SCALE
        dense = [layer for layer in network.action_value.layers if isinstance(layer, keras.layers.Dense)]
        size = 4 * num_envs * sum(math.prod(layer.kernel.shape) for layer in dense)
        kit.check_memory(size, f"Parameter noise for {num_envs:,} envs", "Use fewer envs, or smaller hiddens.")
        # [env, input, output] for each layer. The last input is the constant 1 of the bias.
        self._noise = [tf.Variable(tf.zeros((num_envs, layer.kernel.shape[0] + 1, layer.units))) for layer in dense]
        self._ends = np.cumsum([layer.units for layer in dense]).tolist()
        self._compiled = kit.compile_for_any_batch(
            self._scores_and_divergence,
            tf.TensorSpec(network.torso.input_shape),
            tf.TensorSpec((None, dense[-1].units), tf.bool),
            tf.TensorSpec((None, self._ends[-1])),
        )

    def redraw(self, envs: Iterable[int]) -> None:
        for env in envs:
            for noise in self._noise:
                draw = self.scale * self._rng.standard_normal(noise.shape[1:], np.float32)
                noise.scatter_nd_update([[env]], draw[None])

    def scores(self, obs: np.ndarray, mask: np.ndarray | None, epsilon: float) -> np.ndarray:
        """Each env's noisy scores. It also moves `scale` towards changing the policy as much as `epsilon` would."""
        fresh = self.scale * self._rng.standard_normal((len(obs), self._ends[-1]), np.float32)
        scores, divergence = self._compiled(obs, mask, fresh)
        is_too_small = divergence.mean() < -math.log(1 - epsilon + epsilon / scores.shape[1])
        self.scale = self.scale * _ADAPTATION if is_too_small else self.scale / _ADAPTATION
        return scores

    def get_state(self) -> kit.State:
        return {"scale": self.scale, "noise": [noise.numpy() for noise in self._noise]}

    def set_state(self, state: kit.State) -> None:
        self.scale = state["scale"]
        for noise, saved in zip(self._noise, state["noise"], strict=True):
            noise.assign(saved)

    def _scores_and_divergence(self, obs: tf.Tensor, mask: Any, fresh: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        def of_episode(index: int, x: tf.Tensor) -> tf.Tensor:
            return tf.matmul(x[:, None], self._noise[index])[:, 0]

        def of_fresh_copy(index: int, x: tf.Tensor) -> tf.Tensor:
            # x times a Gaussian matrix is |x| times a Gaussian vector, so a copy needs a draw for each unit only.
            return tf.norm(x, axis=1, keepdims=True) * fresh[:, [0, *self._ends][index] : self._ends[index]]

        features = self._network.torso(obs)
        clean, noisy = (
            tf.nn.log_softmax(scores if mask is None else tf.where(mask, scores, _FORBIDDEN))
            for scores in (self._network.action_value(features), self._disturbed(features, of_fresh_copy))
        )
        divergence = tf.reduce_sum(tf.exp(clean) * (clean - noisy), axis=1)
        return self._disturbed(features, of_episode), divergence

    def _disturbed(self, x: tf.Tensor, disturbance: Callable[[int, tf.Tensor], tf.Tensor]) -> tf.Tensor:
        index = 0
        for layer in self._network.action_value.layers:
            if isinstance(layer, keras.layers.Dense):
                x, index = layer(x) + disturbance(index, tf.pad(x, [[0, 0], [0, 1]], constant_values=1)), index + 1
            else:
                x = layer(x)
        return x


class Explorer(kit.Collector):
    """A collector that acts on a `QPolicy`'s network, and keeps what `learn`'s callback sees.

    `episode_rewards` has this rank's finished episodes, and last the rewards so far of its first env's. `powers` are
    those of `kit.rate_powers`.
    """

    def __init__(
        self, *args: Any, policy: kit.QPolicy, rng: np.random.Generator, powers: Any, param_noise: bool, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        self.policy, self.rng, self.powers = policy, rng, powers
        self.noise = ParameterNoise(policy.online, self.env.num_envs, rng) if param_noise else None
        self.episode_rewards = [0.0]

    def explore(self, epsilon: float, obs: np.ndarray) -> np.ndarray:
        """An action for each env. `epsilon` is the rate of the first env of rank 0."""
        if self.noise is None:
            return self.policy.explore(obs, self.rng, self.mask, epsilon**self.powers)
        self.noise.redraw(np.flatnonzero(self.starts).tolist())
        scores = self.noise.scores(obs, self.mask, epsilon)
        return kit.epsilon_greedy(scores if self.mask is None else np.where(self.mask, scores, -np.inf), 0, self.rng)

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        self.episode_rewards[-1] = 0.0

    def step(self, actions: Any) -> tuple[np.ndarray, Sequence[kit.Ending]]:
        known = len(self.episodes)
        rewards, endings = super().step(actions)
        paid = float((self.raw.rewards if self.raw else rewards)[0])
        self.episode_rewards[-1] = 0.0 if self.starts[0] else self.episode_rewards[-1] + paid
        if endings:
            self.episode_rewards[-1:-1] = [episode.total_reward for episode in self.episodes[known:]]
        return rewards, endings

    def get_state(self) -> kit.State:
        own = {"episode_rewards": np.array(self.episode_rewards), "noise": self.noise and self.noise.get_state()}
        return super().get_state() | own

    def set_state(self, state: kit.State) -> None:
        super().set_state(state)
        self.episode_rewards = state["episode_rewards"].tolist()
        if self.noise is not None:
            self.noise.set_state(state["noise"])
