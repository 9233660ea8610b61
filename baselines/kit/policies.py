"""Policies: the one definition from which acting in training, `predict`, `inspect` and the export follow."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines._entrance.spec import EnvSpec
from baselines._envs.acting import given_state
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.numpy_network import Mirror, twin_of
from baselines.kit.losses import LOG_STD_RANGE, squashed_log_prob
from baselines.kit.networks import unit_actions


def masked(scores: np.ndarray, mask: Any) -> np.ndarray:
    """Minus infinity for the actions that `mask` forbids."""
    return scores if mask is None else np.where(mask, scores, -np.inf)


class Policy:
    """Keras `layers` from encoded observations to outputs, and the choice of an action from those.

    A sample is an action in the policy's own units, which `actions.to_env` turns into the env's. By default the
    outputs are scores for Discrete actions, and the highest wins. A subclass overrides `choose` and `mode`, and
    whatever else differs. For small networks, `outputs` runs in NumPy on a mirror of the weights.
    """

    state_width = 0
    """That of the recurrent state, which starts each episode as zeros."""
    initial_state: Any = None

    def __init__(self, spec: EnvSpec, layers: Sequence[Any], actions: Any = None) -> None:
        self.spec, self.layers = spec, list(layers)
        self.actions: Any = actions or spec.actions
        self.obs_spec = tf.TensorSpec((None, *spec.observations.shape), spec.observations.dtype)
        self.rng = np.random.default_rng(np.random.randint(2**31))
        """For sampling outside of training."""
        self.description: State = {}
        """What a model's file says of the networks, besides what `Network` and the agent's `shaping` say."""

    def forward(self, obs: tf.Tensor, state: Any = None) -> Any:
        """The outputs, for tensors. A recurrent policy gives them with the next state."""
        return functools.reduce(lambda x, layer: layer(x, training=False), self.layers, tf.cast(obs, tf.float32))

    def in_numpy(self, mirror: Mirror) -> Callable[..., Any] | None:
        """`forward` for arrays, with the weights in `mirror`. None if NumPy can't do that."""
        is_chain = type(self).forward is Policy.forward
        return twin_of(self.layers, self.spec.observations.shape, mirror) if is_chain else None

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """Samples for outputs, which are minus infinity where a mask forbids them. With `rng`, they explore."""
        return outputs.argmax(axis=1)

    def mode(self, outputs: tf.Tensor) -> tf.Tensor:
        """`choose` without exploring, for tensors."""
        return tf.argmax(outputs, axis=1)

    def exploring(self, outputs: Callable[..., Any], rng: np.random.Generator) -> Callable[..., Any]:
        """The function `outputs`, unless the policy explores by noise inside its network."""
        return outputs

    def remember(self, state: Any, samples: Any) -> Any:
        """The whole next state, if it holds the action too. It gets arrays, or in an export tensors."""
        return state

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        """The fields of `Inspection` that it has, in the units of training. All but `obs` may be None."""
        return {}

    def act(self, obs: np.ndarray, rng: np.random.Generator | None = None, mask: Any = None) -> np.ndarray:
        """Samples of a feed-forward policy for encoded observations, as quickly as it can."""
        outputs = (self.outputs if rng is None else self.exploring(self.outputs, rng))(obs)
        return self.choose(masked(outputs, mask), rng)

    def uniform(self, rng: np.random.Generator, rows: int) -> np.ndarray:
        """Samples that pay no heed to the observations."""
        return self.actions.uniform(rng, rows)

    def decide(self, outputs: Callable[..., Any], obs: np.ndarray, state: Any, mask: Any, rng: Any) -> tuple[Any, Any]:
        """Samples and the next state, by `outputs` or `graph_outputs`."""
        outputs = outputs if rng is None else self.exploring(outputs, rng)
        scores, state = outputs(obs, state) if self.state_width else (outputs(obs), None)
        samples = self.choose(masked(scores, mask), rng)
        return samples, None if state is None else self.remember(state, samples)

    def step(self, observation: Any, **extra_feed: Any) -> tuple[Any, Any, Any, Any]:
        """(actions, None, state, None): batched and exploring, for observations as the training env gives them."""
        samples, state = self.decide(self.graph_outputs, *self.fed(observation, extra_feed), self.rng)
        return self.actions.to_env(samples), None, state, None

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        """The value of each such observation, in the units of training."""
        obs, state, mask = self.fed(ob, kwargs)
        return self.inspect(obs, None, state, mask)["value"]

    def fed(self, observation: Any, feed: dict[str, Any], width: int | None = None) -> tuple[np.ndarray, Any, Any]:
        """The encoded observations, state and mask for `step`, whose keywords are S, M and action_mask."""
        obs, mask = self.spec.observations.encode(observation), feed.get("action_mask")
        width = width or self.state_width
        state = given_state(feed.get("S"), feed.get("M"), len(obs), width) if width else None
        return obs, state, None if mask is None else self.spec.actions.allowed(mask, len(obs))

    @functools.cached_property
    def graph_outputs(self) -> Callable[..., Any]:
        """`forward` for arrays, always with the present weights."""
        return compile_for_any_batch(self.forward, self.obs_spec, tf.TensorSpec((None, self.state_width)))

    @functools.cached_property
    def outputs(self) -> Callable[..., Any]:
        """The quickest form of `graph_outputs`. A run keeps it up to date; elsewhere, call `refresh` first."""
        return self._twin[1] or self.graph_outputs

    @property
    def mirror(self) -> Mirror | None:
        """The copy of the weights that `outputs` reads, if it runs in NumPy."""
        return self._twin[0] if self._twin[1] else None

    def refresh(self) -> None:
        if "_twin" in vars(self) and self._twin[1]:
            self._twin[0].refresh()

    @functools.cached_property
    def _twin(self) -> tuple[Mirror, Callable[..., Any] | None]:
        mirror = Mirror(self.layers)
        twin = self.in_numpy(mirror)
        mirror.refresh()
        return mirror, twin


class TanhPolicy(Policy):
    """A deterministic actor for Box actions, which explores by Gaussian `noise` on actions from -1 to 1.

    `critics` is a function from tensors of observations and actions to values [critic, row], for `inspect`.
    """

    def __init__(
        self, spec: EnvSpec, *layers: Any, critics: Callable[..., Any] | None = None, noise: float = 0
    ) -> None:
        super().__init__(spec, layers, unit_actions(spec))
        self.noise = noise
        self.q_values = critics and compile_for_any_batch(
            critics, self.obs_spec, tf.TensorSpec((None, self.actions.size))
        )

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        if rng is None:
            return np.tanh(outputs)
        noise = self.noise * rng.standard_normal(outputs.shape, np.float32)
        return np.minimum(np.maximum(np.tanh(outputs) + noise, -1), 1)

    def mode(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.tanh(outputs[:, : self.actions.size])

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        own = self.choose(self.graph_outputs(obs), None)
        if self.q_values is None:
            return {"mean": own}
        values = self.q_values(obs, own)
        of_samples = values if samples is None else self.q_values(obs, samples)
        return {"mean": own, "value": values.min(axis=0), "q_values": of_samples.T}


class SquashedGaussianPolicy(TanhPolicy):
    """tanh of a Gaussian. The outputs are its means, and then the logarithms of its standard deviations."""

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        mean = outputs[:, : self.actions.size]
        if rng is None:
            return np.tanh(mean)
        return np.tanh(mean + self._std(outputs) * rng.standard_normal(mean.shape, np.float32))

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        outputs, inside = self.graph_outputs(obs)[:, : 2 * self.actions.size], np.float32(1 - 1e-6)
        log_prob = None if samples is None else squashed_log_prob(outputs, samples.clip(-inside, inside)).numpy()
        return super().inspect(obs, samples, state, mask) | {"std": self._std(outputs), "log_prob": log_prob}

    def _std(self, outputs: np.ndarray) -> np.ndarray:
        log_std = outputs[:, self.actions.size : 2 * self.actions.size]
        return np.exp(np.minimum(np.maximum(log_std, LOG_STD_RANGE[0]), LOG_STD_RANGE[1]))
