"""MPO's two kinds of policy: how each acts, which actions it proposes in a state, and how the critic values them."""

import math
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

HEAD_GAIN, LEAST_STD = 0.01, 1e-6


def mean_and_log_std(outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    mean, raw_std = tf.split(outputs, 2, axis=-1)
    return mean, tf.math.log(tf.nn.softplus(raw_std) + LEAST_STD)


class GaussianPolicy(kit.Policy):
    """A Gaussian that is clipped to -1 and 1. The actor's outputs are its means, then its stds before a softplus."""

    def __init__(self, spec: kit.EnvSpec, actor: Any, critic: Any, num_samples: int) -> None:
        super().__init__(spec, [actor], kit.unit_actions(spec))
        self.num_samples = num_samples
        self.q_values = kit.compile_for_any_batch(
            lambda obs, actions: self.values(critic, obs, actions[:, None]),
            self.obs_spec,
            tf.TensorSpec((None, self.actions.size)),
        )

    @staticmethod
    def networks(spec: kit.EnvSpec, network: kit.Network, init_std: float) -> tuple[Any, Any]:
        """A new actor, and a critic of an observation and an action."""
        size, raw_std = kit.unit_actions(spec).size, init_std + math.log(-math.expm1(-init_std))
        head = kit.orthogonal_dense(2 * size, HEAD_GAIN)
        head.bias_initializer = keras.initializers.Constant(np.repeat(np.array([0, raw_std], np.float32), size))
        return network.with_head(spec, head), network.with_head(spec, keras.layers.Dense(1), action_size=size)

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        actions, raw_std = outputs[:, : self.actions.size], outputs[:, self.actions.size :]
        if rng is not None:
            actions = actions + (np.logaddexp(raw_std, 0) + LEAST_STD) * rng.standard_normal(actions.shape, np.float32)
        return np.minimum(np.maximum(actions, -1), 1)

    def mode(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(outputs[:, : self.actions.size], -1, 1)

    def draw_noise(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        """What `propose` needs, for states of this shape."""
        return rng.standard_normal((*shape, self.num_samples, self.actions.size), np.float32)

    def propose(self, outputs: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Unclipped samples, and the logarithms of their equal shares."""
        mean, log_std = mean_and_log_std(outputs[:, None])
        return mean + tf.exp(log_std) * noise, tf.fill(noise.shape[:2], -math.log(noise.shape[1]))

    def values(self, critic: Any, obs: tf.Tensor, actions: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The critic's values for several actions in each state, [row, action]."""
        count, clipped = actions.shape[1], tf.reshape(tf.clip_by_value(actions, -1, 1), (-1, self.actions.size))
        repeated = tf.reshape(tf.stack([obs] * count, axis=1), (-1, *obs.shape[1:]))
        return tf.reshape(critic(kit.with_actions(repeated, clipped), training=training), (-1, count))

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        mean, raw_std = np.split(self.graph_outputs(obs), 2, axis=1)
        std, values = np.logaddexp(raw_std, 0) + LEAST_STD, self.q_values(obs, mean)
        found = {"mean": mean, "std": std, "value": values[:, 0], "q_values": values}
        if samples is not None:
            log_densities = -0.5 * np.square((samples - mean) / std) - np.log(std * math.sqrt(2 * math.pi))
            found |= {"q_values": self.q_values(obs, samples), "log_prob": log_densities.sum(axis=1)}
        return found


class CategoricalPolicy(kit.Policy):
    """A softmax of the actor's outputs, with the methods of `GaussianPolicy`."""

    def __init__(self, spec: kit.EnvSpec, actor: Any, critic: Any) -> None:
        super().__init__(spec, [actor])
        self.count = kit.action_count(spec)
        self.q_values = kit.compile_for_any_batch(critic, self.obs_spec)

    @staticmethod
    def networks(spec: kit.EnvSpec, network: kit.Network) -> tuple[Any, Any]:
        """A new actor and a new critic, each with an output for every action."""
        actor = network.with_head(spec, kit.orthogonal_dense(kit.action_count(spec), HEAD_GAIN))
        return actor, network.with_head(spec, keras.layers.Dense(kit.action_count(spec)), for_critic=True)

    def uniform(self, rng: np.random.Generator, rows: int) -> np.ndarray:
        return rng.integers(self.count, size=rows)

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        return (outputs if rng is None else outputs + rng.gumbel(size=outputs.shape)).argmax(axis=1)

    def draw_noise(self, rng: np.random.Generator, *shape: int) -> None:
        return None

    def propose(self, outputs: tf.Tensor, noise: None) -> tuple[tf.Tensor, tf.Tensor]:
        """Every action, and the logarithm of its probability."""
        return tf.broadcast_to(tf.range(self.count), outputs.shape), tf.nn.log_softmax(outputs)

    def values(self, critic: Any, obs: tf.Tensor, actions: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.gather(critic(obs, training=training), actions, batch_dims=1)

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        logits, q_values, rows = self.graph_outputs(obs), self.q_values(obs), np.arange(len(obs))
        logits = logits if mask is None else np.where(mask, logits, -np.inf)
        log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        return {
            "value": q_values[rows, logits.argmax(axis=1)],
            "q_values": q_values,
            "probabilities": np.exp(log_probs),
            "log_prob": None if samples is None else log_probs[rows, samples],
        }
