"""A stochastic policy with a value function, for any supported pair of spaces."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from baselines._entrance.spec import EnvSpec
from baselines._errors import UsageError
from baselines._mpi.communicator import ALONE, Communicator
from baselines._tensor.backend import keras, prepare_runtime, tf
from baselines._tensor.building import float32_layers
from baselines._tensor.compilation import compile_for_any_batch, compile_function, prefers_xla
from baselines._tensor.layers import Standardize, orthogonal_dense
from baselines._tensor.numpy_network import Mirror, twin_of
from baselines._tensor.parts import batch_norms
from baselines._tensor.recurrent import Recurrent, apply_network, state_width
from baselines._tensor.weight_budget import expect_copies, policy_is_built
from baselines.common.distributions import Pd, PdType, make_pdtype
from baselines.common.mpi_running_mean_std import RunningMeanStd
from baselines.kit.networks import Network
from baselines.kit.optimizers import mean_over_ranks
from baselines.kit.policies import Policy

# Finite, so that a forbidden action adds 0 to an entropy or a KL divergence rather than NaN.
_FORBIDDEN_LOGIT = -1e9
_NUMBERS_AT_ONCE = 2**23
_KERAS_BATCH = 32  # the size of batch for which a BatchNormalization's momentum is meant


class Scores(NamedTuple):
    """What an `ActorCritic` makes of many observations, with a row for each."""

    outputs: Any
    """Logits or means."""
    values: Any
    neglogps: Any
    """Of the samples, if there are any."""
    states: Any
    """After the row. None for a feed-forward policy."""


def joined(pieces: list[Scores]) -> Scores:
    return Scores(*(None if parts[0] is None else np.concatenate(parts) for parts in zip(*pieces, strict=True)))


class ActorCritic(Policy):
    """Networks and heads that give an action distribution and a value.

    A distribution of Box actions has their bounds at -1 and 1. The state of a recurrent one, in training, is that of
    the policy network and then that of a separate value network: `training_state_width` numbers for each env.

    Args:
        spec: That of the env.
        network: Its `value_network` and `normalize_observations` apply.
        recurrent: Whether the algorithm can train a recurrent network.
        value_network: shared or copy, for where the user chose none.
        estimate_q: Whether there is a value for each Discrete action.
        pdtype: A family of distributions, in place of the usual one for the action space.
        standardizes_images: Whether normalize_observations may apply to bare images, for a dense network.
    """

    @float32_layers()
    def __init__(
        self,
        spec: EnvSpec,
        network: Network,
        *,
        recurrent: bool = False,
        value_network: str = "shared",
        estimate_q: bool = False,
        pdtype: PdType | None = None,
        standardizes_images: bool = False,
    ) -> None:
        shape, standardizes = spec.observations.shape, bool(network.normalize_observations)
        second = network.value_network or ("copy" if network.critic_keys else value_network)
        if standardizes and spec.observations.is_all_pixels and not standardizes_images:
            raise UsageError(
                "normalize_observations doesn't apply to images. Leave it out: the convolutional networks scale them."
            )
        if estimate_q and not isinstance(spec.action_space, spaces.Discrete):
            raise UsageError(f"estimate_q needs Discrete actions, not {spec.action_space}. Leave it out.")
        if network.critic_keys and second == "shared":
            raise UsageError("With critic_keys the values need a network of their own. Set value_network to copy.")
        super().__init__(spec, ())
        self.estimate_q, self._mean_over_ranks = estimate_q, mean_over_ranks()
        self.description = network.description | {
            "value": second if isinstance(second, str) else second.description["policy"],
            "normalize_observations": standardizes,
            "estimate_q": estimate_q,
        }
        prepare_runtime(network.is_large(spec))
        pixels = spec.observations.leading_pixels
        self.input_statistics = RunningMeanStd(shape=(shape[0] - pixels, *shape[1:])) if standardizes else None
        self.standardize: Any = Standardize(pixels) if standardizes else keras.layers.Identity()
        self.standardize.build(tf.TensorShape([None, *shape]))
        expect_copies(2 if second == "copy" else 1)
        options: dict[str, Any] = {"standardized": standardizes, "recurrent": recurrent, "may_share": True}
        self.policy_network = self.value_network = network.torso(spec, **options)
        if second != "shared":
            of_values = second if isinstance(second, Network) else network
            self.value_network = of_values.torso(spec, for_critic=True, **options)
        self.policy_head = pdtype or make_pdtype(spec.action_space)
        self.policy_head.build(self.policy_network.output_shape[-1], gain=0.01, bias=0.0)
        self.value_head = orthogonal_dense(self.policy_head.param_shape()[0] if estimate_q else 1, gain=1.0)
        self.value_head.build(self.value_network.output_shape)
        policy_is_built()
        self.layers = [self.standardize, self.policy_network, self.value_network, self.policy_head, self.value_head]
        self.is_shared = self.value_network is self.policy_network
        self.state_width = state_width(self.policy_network)
        self.training_state_width = self.state_width + (0 if self.is_shared else state_width(self.value_network))
        if self.training_state_width:
            self.initial_state = np.zeros((1, self.training_state_width), np.float32)

    def __call__(
        self, obs: tf.Tensor, state: Any = None, starts: Any = None, mask: Any = None, training: bool | None = None
    ) -> tuple[Pd, tf.Tensor]:
        """The action distribution and the values, as differentiable tensors.

        For a recurrent policy, `state` has a row for each sequence, and `obs` holds the first step of each, then the
        second, and so on. The state is cleared before each row for which `starts` is true. By default only a
        separate value network runs in Keras's training mode, so that actions are as likely as when they were taken.
        """
        if self.training_state_width:
            state = tf.zeros((tf.shape(obs)[0], self.training_state_width)) if state is None else state
            starts = tf.zeros(tf.shape(obs)[:1]) if starts is None else starts
        outputs, values, _ = self._both(obs, state, starts, mask, training)
        return self.policy_head.from_outputs(outputs), values

    @property
    def ob_rms(self) -> Any:
        """OpenAI Baselines' name for `input_statistics`, which are those of `normalize_observations` or None."""
        return self.input_statistics

    def distribution(self, obs: tf.Tensor) -> Pd:
        """That of a feed-forward policy, without the work for the values."""
        return self.policy_head.from_outputs(self.forward(obs))

    def overshoot(self, pd: Pd) -> tf.Tensor | float:
        """The mean squared distance of the means of Box actions from their bounds, which is 0 within them.

        Far outside, all samples are clipped to one action, so no policy gradient would bring a mean back.
        """
        low, high = bounds = self.actions.sample_bounds().astype(np.float32)
        if np.isinf(bounds).all():
            return 0.0
        mode = pd.mode()
        return tf.reduce_mean(tf.reduce_sum(tf.square(mode - tf.clip_by_value(mode, low, high)), axis=-1))

    def values_of(self, features: tf.Tensor) -> tf.Tensor:
        """The values for the value network's features."""
        values = self.value_head(features)
        return values if self.estimate_q else values[:, 0]

    def join_run(self, spec: EnvSpec, name: str) -> None:
        """Give a policy that was made from bare spaces the present run's ranks and spec. `name` is for errors."""
        self.spec.check_spaces(spec.observation_space, spec.action_space, name)
        spec._images = self.spec._images  # those for which the networks were built
        self.spec, self.actions, self._mean_over_ranks = spec, spec.actions, mean_over_ranks()

    def observe(self, obs: np.ndarray) -> None:
        """Move the statistics of `normalize_observations` and of batch normalisation. All ranks call it together.

        That changes the probabilities of actions, so it belongs after the gradient steps on a rollout.
        """
        if self.input_statistics is not None:
            self.input_statistics.update_over(self._mean_over_ranks.communicator, obs[:, self.standardize.pixels :])
            self.standardize.adopt(self.input_statistics.mean, self.input_statistics.std)
        if self._observe_batch is not None:
            self._observe_batch(obs[:: max(1, obs.size // _NUMBERS_AT_ONCE)], len(obs) / _KERAS_BATCH)
        if self.input_statistics is not None or self._observe_batch is not None:
            self.refresh()

    def evaluate(
        self,
        obs: np.ndarray,
        samples: Any = None,
        state: Any = None,
        starts: Any = None,
        mask: Any = None,
        *,
        is_rollout: bool = False,
    ) -> Scores:
        """The `Scores` for arrays like the tensors of a call. Without `starts` each sequence has one step.

        It takes a few steps at a time, which bounds the memory for images. A rollout's shapes never change.
        """
        score = self._rollout_scores if is_rollout else self._graph_scores
        sequences = 1 if state is None else len(state)
        rows = sequences * max(1, _NUMBERS_AT_ONCE // (obs[0].size * sequences))
        pieces = []
        for first in range(0, len(obs), rows):
            part = [None if column is None else column[first : first + rows] for column in (samples, starts, mask)]
            pieces.append(score(obs[first : first + rows], part[0], state, *part[1:]))
            state = None if state is None else pieces[-1].states[-sequences:]
        return pieces[0] if len(pieces) == 1 else joined(pieces)

    @functools.cached_property
    def neglogps(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """A function of arrays of outputs and samples."""
        return compile_for_any_batch(self._neglogps, tf.TensorSpec((None, self.policy_head.head.units)), self._samples)

    @functools.cached_property
    def numpy_values(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """The value head's outputs from the mirror, if NumPy can run the networks."""
        if self.mirror is None or self.training_state_width or type(self).values_of is not ActorCritic.values_of:
            return None
        layers = [self.standardize, self.value_network, self.value_head]
        return twin_of(layers, self.spec.observations.shape, self.mirror)

    def forward(self, obs: tf.Tensor, state: Any = None) -> Any:
        features, states = apply_network(self.policy_network, self.standardize(tf.cast(obs, tf.float32)), state, None)
        return (self.policy_head.head(features), *states) if states else self.policy_head.head(features)

    def in_numpy(self, mirror: Mirror) -> Callable[..., Any] | None:
        shape, head = self.spec.observations.shape, self.policy_head.head
        if isinstance(self.policy_network, Recurrent):
            return self.policy_network.twin(self.standardize, head, shape, mirror)
        return twin_of([self.standardize, self.policy_network, head], shape, mirror)

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        noise = 0 if rng is None else self.policy_head.draw_noise(rng, outputs.shape[:-1])
        return self.policy_head.choose(outputs + noise)

    def mode(self, outputs: tf.Tensor) -> tf.Tensor:
        return self.policy_head.from_outputs(outputs).mode()

    def step(self, observation: Any, **extra_feed: Any) -> tuple[Any, Any, Any, Any]:
        """Sample for observations as the training env gives them: (actions, values, state, -log p).

        Always batched, and Box actions are not clipped. `S` is the recurrent state, `M` tells which episodes ended
        at the previous step, and `action_mask` is as in `predict`. Other keywords are ignored.
        """
        obs, state, mask = self.fed(observation, extra_feed, self.training_state_width)
        scores = self.evaluate(obs, state=state, mask=mask)
        samples = self.choose(scores.outputs, self.rng)
        return self.actions.unclipped(samples), scores.values, scores.states, self.neglogps(scores.outputs, samples)

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        obs, state, _ = self.fed(ob, kwargs, self.training_state_width)
        return self.evaluate(obs, state=state).values

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        missing = self.training_state_width - self.state_width  # a recurrent value network's, which predict lacks
        whole = (
            np.pad(np.zeros((len(obs), 0)) if state is None else state, [(0, 0), (0, missing)]) if missing else state
        )
        scores = self.evaluate(obs, samples, whole, mask=mask)
        found = self.policy_head.from_outputs(tf.constant(scores.outputs)).summary()
        found = {name: np.asarray(tensor) for name, tensor in found.items()}
        found["log_prob"] = None if samples is None else -scores.neglogps
        if missing and (state is None or state.any()):
            return found
        if self.estimate_q:
            return found | {"q_values": scores.values, "value": (found["probabilities"] * scores.values).sum(axis=1)}
        return found | {"value": scores.values}

    def _both(self, obs: tf.Tensor, state: Any, starts: Any, mask: Any, training: bool | None) -> tuple[Any, ...]:
        """Logits or means, values, and the state after each row."""
        standard = self.standardize(tf.cast(obs, tf.float32))
        policy_state = value_state = None
        if self.training_state_width:
            policy_state, value_state = state[:, : self.state_width], state[:, self.state_width :]
        features, states = apply_network(self.policy_network, standard, policy_state, starts, bool(training))
        outputs = self.policy_head.head(features)
        if mask is not None:
            outputs = tf.where(tf.cast(mask, tf.bool), outputs, _FORBIDDEN_LOGIT)
        if not self.is_shared:
            features, of_values = apply_network(
                self.value_network, standard, value_state, starts, training is not False
            )
            states += of_values
        return outputs, self.values_of(features), tf.concat(states, 1) if states else None

    def _scores(self, obs: tf.Tensor, samples: Any, state: Any, starts: Any, mask: Any) -> Scores:
        outputs, values, states = self._both(obs, state, starts, mask, training=False)
        return Scores(outputs, values, None if samples is None else self._neglogps(outputs, samples), states)

    def _neglogps(self, outputs: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        return self.policy_head.from_outputs(outputs).neglogp(samples)

    @property
    def _samples(self) -> tf.TensorSpec:
        return tf.TensorSpec((None, *self.policy_head.sample_shape()), self.policy_head.sample_dtype())

    @functools.cached_property
    def _graph_scores(self) -> Callable[..., Scores]:
        state, starts = tf.TensorSpec((None, self.training_state_width)), tf.TensorSpec((None,), tf.bool)
        mask = tf.TensorSpec((None, self.policy_head.head.units), tf.bool)
        return compile_for_any_batch(self._scores, self.obs_spec, self._samples, state, starts, mask)

    @functools.cached_property
    def _rollout_scores(self) -> Callable[..., Scores]:
        """A graph's loop costs far more than a step of a small cell does."""
        networks = [self.policy_network, self.value_network]
        has_small_cells = self.training_state_width and prefers_xla(networks, Communicator(ALONE))
        return compile_function(self._scores, xla=True) if has_small_cells else self._graph_scores

    @functools.cached_property
    def _observe_batch(self) -> Callable[[np.ndarray, float], Any] | None:
        norms = batch_norms(self.policy_network, self.value_network)
        return compile_function(functools.partial(self._move_batch_statistics, norms), xla=False) if norms else None

    def _move_batch_statistics(self, norms: list[Any], obs: tf.Tensor, batches: tf.Tensor) -> None:
        """As far as so many batches of Keras's usual size would, or all the way while they are still untouched."""
        momenta = [layer.momentum for layer in norms]
        for layer in norms:
            is_untouched = tf.reduce_all(tf.equal(layer.moving_mean, 0) & tf.equal(layer.moving_variance, 1))
            kept = tf.cast(tf.where(is_untouched, 0.0, layer.momentum**batches), layer.moving_mean.dtype)
            vars(layer)["momentum"] = kept
        try:
            for network in [self.policy_network] if self.is_shared else [self.policy_network, self.value_network]:
                getattr(network, "torso", network)(self.standardize(tf.cast(obs, tf.float32)), training=True)
        finally:
            for layer, momentum in zip(norms, momenta, strict=True):
                vars(layer)["momentum"] = momentum
        for weight in (weight for layer in norms for weight in (layer.moving_mean, layer.moving_variance)):
            (mean,) = self._mean_over_ranks(tf.cast(weight, tf.float32))
            weight.assign(tf.cast(mean, weight.dtype))
