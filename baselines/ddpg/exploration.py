"""DDPG's three kinds of noise: on actions, as a walk, and on the actor's weights (Plappert et al., 2018)."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

from .noise import AdaptiveParamNoiseSpec, NormalActionNoise, OrnsteinUhlenbeckActionNoise

KINDS = ("adaptive-param", "normal", "ou")


def noise_scales(noise_type: str | None) -> list[float]:
    """The deviation for each of `KINDS`, which is 0 where it is off."""
    scales: dict[str, float] = {}
    for entry in map(str.strip, ("none" if noise_type is None else noise_type).split(",")):
        kind, _, number = entry.partition("_")
        if kind in KINDS and kind not in scales and is_scale(number):
            scales[kind] = float(number)
        elif entry != "none":
            raise kit.UsageError(
                f"noise_type can't have {entry!r} here. Give none, or a comma list with at most one each of "
                "adaptive-param_X, normal_X and ou_X, where X is a standard deviation such as 0.2."
            )
    return [scales.get(kind, 0.0) for kind in KINDS]


def is_scale(text: str) -> bool:
    try:
        return 0 <= float(text) < math.inf
    except ValueError:
        return False


class NoisyPolicy(kit.TanhPolicy):
    """A deterministic actor. Outside training, each call that explores draws its noise afresh.

    An offset is a vector that is added to all the actor's weights. Layer norms and statistics are spared.
    """

    q_values: Any

    def __init__(
        self, spec: kit.EnvSpec, layers: Sequence[Any], critic: Any, noise_type: str | None, reward_scale: float
    ) -> None:
        of_weights, self.normal_scale, self.walk_scale = noise_scales(noise_type)
        super().__init__(spec, *layers, critics=critic, noise=math.hypot(self.normal_scale, self.walk_scale))
        self.reward_scale = reward_scale
        self.parameter_noise: Any = AdaptiveParamNoiseSpec(of_weights, of_weights) if of_weights else None
        norms = [x for x in kit.all_layers(layers) if isinstance(x, keras.layers.LayerNormalization)]
        spared, weights = set(map(id, kit.weights_of(norms))), kit.weights_of(layers) if of_weights else []
        is_noisy = np.array([weight.trainable and id(weight) not in spared for weight in weights], bool)
        self.is_noisy = is_noisy.repeat([math.prod(weight.shape) for weight in weights])

    def step(  # type: ignore[override]
        self, obs: Any, apply_noise: bool = True, compute_Q: bool = True, **extra_feed: Any
    ) -> tuple[np.ndarray, np.ndarray | None, None, None]:
        """(actions, Q, None, None) for observations as the training env gives them.

        The actions run from -1 to 1, whatever the env's bounds. Q is `value(obs)` as a column.
        """
        obs = self.spec.observations.encode(obs)
        actions, _ = self.decide(self.graph_outputs, obs, None, None, self.rng if apply_noise else None)
        values = self.state_values(obs)[:, None] if compute_Q else None
        return actions.reshape(-1, *self.spec.actions.space.shape), values, None, None

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        return self.state_values(self.spec.observations.encode(ob))

    def state_values(self, obs: np.ndarray) -> np.ndarray:
        """Q of the action without noise, for encoded observations."""
        return self.q_values(obs, np.tanh(self.graph_outputs(obs)))[0]

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        found = super().inspect(obs, samples, state, mask)
        return found | {name: found[name] / (self.reward_scale or 1) for name in ("value", "q_values")}

    def exploring(self, outputs: Callable[..., Any], rng: np.random.Generator) -> Callable[..., Any]:
        if self.parameter_noise is None:
            return outputs
        if outputs is self.graph_outputs:  # whose callers count on the present weights
            self.refresh()
        return lambda obs: self.perturbed_outputs(obs, self.draw_offset(rng))

    def draw_offset(self, rng: np.random.Generator) -> np.ndarray:
        stddev = np.float32(self.parameter_noise.current_stddev)
        return stddev * rng.standard_normal(len(self.is_noisy), np.float32) * self.is_noisy

    def adapt_parameter_noise(self, obs: np.ndarray, rng: np.random.Generator, ranks: kit.Communicator) -> float:
        """Steer the offsets by how far a fresh one moves the actions, on average over the ranks. It gives that."""
        change = np.tanh(self.perturbed_outputs(obs, self.draw_offset(rng))) - np.tanh(self.outputs(obs))
        distance = float(ranks.sum(np.sqrt([np.mean(np.square(change))]))[0]) / ranks.size
        self.parameter_noise.adapt(distance)
        return distance

    @functools.cached_property
    def perturbed_outputs(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """`outputs` as a function of observations and an offset."""
        current, shifted = self.mirror, kit.Mirror(self.layers)
        twin = self.in_numpy(shifted)
        if current is None or twin is None:
            offsets = tf.TensorSpec((None, len(self.is_noisy)))
            graph = kit.compile_for_any_batch(lambda obs, rows: self.perturbed(obs, rows[0]), self.obs_spec, offsets)
            return lambda obs, offset: graph(obs, offset[None])

        def in_numpy(obs: np.ndarray, offset: np.ndarray) -> np.ndarray:
            np.add(current.flat, offset, out=shifted.flat)
            return twin(obs)

        return in_numpy

    def perturbed(self, obs: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
        """`forward` with an offset."""
        weights = kit.weights_of(self.layers)
        parts = zip(weights, kit.unflatten(offset, weights), strict=True)
        with keras.StatelessScope([(weight, weight.value + part) for weight, part in parts if weight.trainable]):
            return self.forward(obs)


class NoisyCollector(kit.Collector):
    """Each env has noise of its own, which starts afresh with each episode. Its state includes that of `epoch`."""

    def __init__(
        self, *args: Any, policy: NoisyPolicy, rng: np.random.Generator, epoch: Any, render: bool, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        self.policy, self.rng, self.epoch = policy, rng, epoch
        zeros = np.zeros((self.env.num_envs, policy.actions.size))
        self.walk = OrnsteinUhlenbeckActionNoise(zeros, policy.walk_scale, rng=rng)
        self.processes = [x for x in (NormalActionNoise(zeros, policy.normal_scale, rng=rng), self.walk) if x.sigma]
        self.offsets = np.zeros((self.env.num_envs, len(policy.is_noisy)), np.float32)
        self.show = kit.viewer(self.env) if render else None

    def explore(self, obs: np.ndarray) -> np.ndarray:
        if self.policy.parameter_noise is None:
            actions = np.tanh(self.policy.outputs(obs))
        else:
            actions = np.tanh(np.concatenate(list(map(self.policy.perturbed_outputs, obs[:, None], self.offsets))))
        for process in self.processes:
            actions += process()
        return np.minimum(np.maximum(actions, -1), 1)

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        for index in range(self.env.num_envs):
            self.renew_noise(index)

    def step(self, actions: Any) -> tuple[np.ndarray, Sequence[kit.Ending]]:
        if self.show:
            self.show()
        rewards, endings = super().step(actions)
        for ending in endings:
            self.renew_noise(ending.env_index)
        return rewards, endings

    def renew_noise(self, index: int) -> None:
        self.walk.x_prev[index] = 0
        if self.policy.parameter_noise is not None:
            self.offsets[index] = self.policy.draw_offset(self.rng)

    def get_state(self) -> kit.State:
        noise = {"walk": self.walk.x_prev, "offsets": self.offsets}
        return super().get_state() | noise | {"epoch": self.epoch.get_state()}

    def set_state(self, state: kit.State) -> None:
        super().set_state(state)
        self.walk.x_prev, self.offsets = np.array(state["walk"]), np.array(state["offsets"])
        self.epoch.set_state(state["epoch"])
