"""A stochastic policy with a value function, for any supported pair of spaces."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._arguments import PathLike, checked, options_of
from baselines._envs.acting import Acting, Actor, given_state
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._mpi.communicator import ALONE, Communicator
from baselines._storage.model_file import MODEL_FORMAT
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, prepare_runtime, tf
from baselines._tensor.compilation import compile_for_any_batch, compile_function, prefers_xla
from baselines._tensor.layers import Standardize, orthogonal_dense
from baselines._tensor.network_choice import NetworkChoice, check_network_options, has_convolutions
from baselines._tensor.numpy_network import Mirror, twin_of
from baselines._tensor.old_networks import state_to_load
from baselines._tensor.recurrent import NOT_TRAINABLE, Recurrent, apply_network, state_width
from baselines._tensor.saved_networks import check_same_network, restore_weights
from baselines._tensor.scores import Scores, in_pieces, joined
from baselines._tensor.tensor_acting import TensorActing, stretched
from baselines._tensor.weight_budget import expect_copies, policy_is_built
from baselines.common.distributions import Pd, PdType, make_pdtype
from baselines.common.mpi_running_mean_std import RunningMeanStd

__all__ = ["PolicyWithValue", "build_policy"]

_POLICY_OPTIONS = ("value_network", "normalize_observations")
# Finite, so that a forbidden action adds 0 to an entropy or a KL divergence rather than NaN.
_FORBIDDEN_LOGIT = -1e9


@checked
def build_policy(
    env: Any,
    policy_network: Any,
    value_network: str | Callable[..., Any] | tuple | list | None = None,
    normalize_observations: bool = False,
    estimate_q: bool = False,
    **policy_kwargs: Any,
) -> Callable[..., "PolicyWithValue"]:
    """A function that makes a `PolicyWithValue` for the spaces of `env`.

    Args:
        env: Any env or vector env.
        policy_network: A registered name, a Keras layer or model, or a function from observations to features.
            A recurrent one is a Keras RNN cell, or a pair of a torso and a cell.
        value_network: None or shared: the value head sits on the policy's network. copy: on a second network
            like it. Or any other network, which shares the options that it takes.
        normalize_observations: Whether the policy standardises its inputs by running statistics and clips
            them to 5. The images of a Dict or Tuple pass unchanged.
        estimate_q: Whether the value head gives a value for each discrete action.
        policy_kwargs: Options of the named network.
    """
    interface = env if isinstance(env, EnvSpec) else EnvSpec.of(env)
    network = NetworkChoice(policy_network, policy_kwargs)
    if normalize_observations and interface.observations.is_all_pixels:
        raise UsageError(
            "normalize_observations doesn't apply to images. Leave it out: the convolutional networks scale them."
        )
    if estimate_q and not isinstance(interface.action_space, spaces.Discrete):
        raise UsageError(f"estimate_q needs Discrete actions, not {interface.action_space}. Leave it out.")
    value_choice = "shared" if value_network is None else value_network
    second_network = value_choice if value_choice in ("shared", "copy") else network.other(value_choice)

    def make_policy(
        nbatch: int | None = None,
        nsteps: int | None = None,
        sess: Any = None,
        observ_placeholder: None = None,
        *,
        _kind: type[PolicyWithValue] = PolicyWithValue,
    ) -> PolicyWithValue:
        """A new policy. It takes batches of any size; `nbatch` sizes its `initial_state`. `sess` has no effect."""
        if observ_placeholder is not None:
            raise UsageError("TensorFlow 2 has no placeholders. Call the policy on your tensor: policy(inputs).")
        return _kind(interface, network, second_network, normalize_observations, estimate_q, nbatch)

    return make_policy


def _check_policy_options(learn: Callable[..., Any], network: Any, options: dict[str, Any]) -> None:
    """Refuse, before any env starts, a keyword of `learn` that neither the policy nor its network takes."""
    check_network_options(network, options.keys() - _POLICY_OPTIONS, [*_POLICY_OPTIONS, *options_of(learn)])


class PolicyWithValue:
    """Networks and heads that give an action distribution and a value. Make one with `build_policy` only.

    A recurrent state has a row for each env: the policy network's state, then that of a separate value network.
    """

    def __init__(
        self,
        interface: EnvSpec,
        network: NetworkChoice,
        value_network: NetworkChoice | str,
        normalize_observations: bool,
        estimate_q: bool,
        nbatch: int | None = None,
    ) -> None:
        shape, images = interface.observations.shape, interface.images(normalize_observations)
        prepare_runtime(is_large_network=len(shape) >= 3 or bool(images) or network.is_wide)
        self._interface = interface
        self._estimate_q = estimate_q
        self._description = {
            "policy": network.description,
            "value": value_network if isinstance(value_network, str) else value_network.description,
            "normalize_observations": normalize_observations,
            "estimate_q": estimate_q,
        }
        self._rng = np.random.default_rng(np.random.randint(2**31))

        pixels = interface.observations.leading_pixels
        self.ob_rms = RunningMeanStd(shape=(shape[0] - pixels, *shape[1:])) if normalize_observations else None
        self._standardize: Any = Standardize(pixels) if normalize_observations else keras.layers.Identity()
        self._standardize.build(tf.TensorShape([None, *shape]))
        expect_copies(2 if value_network == "copy" else 1)
        self.policy_network = self.value_network = network.build(shape, images)
        if value_network == "copy":
            self.value_network = network.build(shape, images, as_copy=True)
        elif isinstance(value_network, NetworkChoice):
            self.value_network = value_network.build(shape, images)
        self.pdtype = self._make_pdtype()
        self.pdtype._build(self.policy_network.output_shape[-1], gain=0.01, bias=0.0)
        self._value_head = orthogonal_dense(self.pdtype.param_shape()[0] if estimate_q else 1, gain=1.0)
        self._value_head.build(self.value_network.output_shape)
        policy_is_built()

        self._is_shared = self.value_network is self.policy_network
        self._acting_width = state_width(self.policy_network)
        self._state_width = self._acting_width + (0 if self._is_shared else state_width(self.value_network))
        self.initial_state = np.zeros((nbatch or 1, self._state_width), np.float32) if self._state_width else None
        self._compile()

    def __call__(
        self, inputs: tf.Tensor, state: Any = None, starts: Any = None, action_mask: Any = None
    ) -> tuple[Pd, tf.Tensor]:
        """The action distribution and the values for a batch of network inputs, as differentiable tensors.

        For a recurrent policy, `state` has a row for each sequence, and `inputs` holds the first step of each, then
        the second, and so on. The state is cleared before each row for which `starts` is true. A distribution of
        Box actions has their bounds at -1 and 1.
        """
        if self._state_width:
            state = tf.zeros((tf.shape(inputs)[0], self._state_width)) if state is None else state
            starts = tf.zeros(tf.shape(inputs)[:1]) if starts is None else starts
        outputs, values, _ = self._forward(inputs, state, starts, action_mask)
        return self.pdtype._from_outputs(outputs), values

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        # Freezing a layer marks Keras's own variables, but not the TensorFlow ones inside them.
        frozen = {id(w.value) for w in (*self.policy_network.weights, *self.value_network.weights) if not w.trainable}
        return [variable for variable in self._weights().values() if variable.trainable and id(variable) not in frozen]

    def step(self, observation: Any, **extra_feed: Any) -> tuple[np.ndarray, np.ndarray, Any, np.ndarray]:
        """Sample for observations as the training env gives them: (actions, values, state, -log p).

        Always batched, and Box actions are not clipped. `S` is the recurrent state, `M` tells which episodes ended
        at the previous step, and `action_mask` is as in `predict`. Other keywords are ignored.
        """
        inputs, state, allowed = self._fed(observation, extra_feed)
        samples = self._choose(self._rng, self._evaluate(inputs, state=state, allowed=allowed).outputs)
        scores = self._evaluate(inputs, samples, state, allowed=allowed)
        return self._interface.actions.unclipped(samples), scores.values, scores.states, scores.neglogps

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        inputs, state, _ = self._fed(ob, kwargs)
        return self._evaluate(inputs, state=state).values

    def predict(
        self, obs: Any, *, state: Any = None, done: Any = None, action_mask: Any = None, deterministic: bool = True
    ) -> tuple[Any, Any]:
        """(action, state) for one raw observation or a batch. The env accepts the action as it is.

        Args:
            obs: As the env gives it without `VecNormalize`. The saved statistics are applied and left unchanged.
            state: What the previous call returned, or None at first. Feed-forward policies have none.
            done: Whether each observation starts an episode, which resets its state.
            action_mask: For Discrete and MultiDiscrete actions, non-zero for each one that may be chosen.
            deterministic: Whether to take the likeliest action rather than sample.
        """
        return self._acting(self._graph_outputs, None if deterministic else self._rng).predict(
            obs, state, done, action_mask
        )

    def save(self, save_path: PathLike) -> None:
        MODEL_FORMAT.write(save_path, {"algorithm": "policy", **self._get_state()})

    def load(self, load_path: PathLike) -> None:
        self._set_state(state_to_load(load_path, self._interface, self._description))

    def make_env(self, render_mode: str | None = None) -> Any:
        """A new env like the training env, whose observations `predict` takes."""
        return self._interface.make_env(render_mode)

    def _make_pdtype(self) -> PdType:
        return make_pdtype(self._interface.action_space)

    def _compile(self) -> None:
        shape, head = self._interface.observations.shape, self.pdtype._head
        inputs = tf.TensorSpec((None, *shape), self._interface.observations.dtype)
        self._graph_outputs = compile_for_any_batch(self._outputs, inputs, tf.TensorSpec((None, self._acting_width)))
        samples = tf.TensorSpec((None, *self.pdtype.sample_shape()), self.pdtype.sample_dtype())
        self._graph_neglogps = compile_for_any_batch(self._neglogps, tf.TensorSpec((None, head.units)), samples)
        self._graph_scores = compile_for_any_batch(
            self._scores,
            inputs,
            samples,
            tf.TensorSpec((None, self._state_width)),
            tf.TensorSpec((None,), tf.bool),
            tf.TensorSpec((None, head.units), tf.bool),
        )
        # A graph's loop costs far more than a step of a small cell does, and the shapes of rollouts don't change.
        has_small_cells = self._state_width and prefers_xla(
            [self.policy_network, self.value_network], Communicator(ALONE)
        )
        self._rollout_scores = compile_function(self._scores, xla=True) if has_small_cells else self._graph_scores
        self._mirror = Mirror([self._standardize, self.policy_network, self.value_network, head, self._value_head])
        self._numpy_values = None
        if isinstance(self.policy_network, Recurrent):
            self._numpy_outputs: Any = self.policy_network.twin(self._standardize, head, shape, self._mirror)
        else:
            self._numpy_outputs = twin_of([self._standardize, self.policy_network, head], shape, self._mirror)
        if self._numpy_outputs and not self._state_width:
            self._numpy_values = twin_of([self._standardize, self.value_network, self._value_head], shape, self._mirror)

    def _forward(self, inputs: tf.Tensor, state: Any, starts: Any, allowed: Any) -> tuple[tf.Tensor, tf.Tensor, Any]:
        """Logits or means, values, and the state after each row."""
        standard = self._standardize(tf.cast(inputs, tf.float32))
        policy_state = value_state = None
        if self._state_width:
            policy_state, value_state = state[:, : self._acting_width], state[:, self._acting_width :]
        features, states = apply_network(self.policy_network, standard, policy_state, starts)
        outputs = self.pdtype._head(features)
        if allowed is not None:
            outputs = tf.where(tf.cast(allowed, tf.bool), outputs, _FORBIDDEN_LOGIT)
        if not self._is_shared:
            features, value_states = apply_network(self.value_network, standard, value_state, starts)
            states += value_states
        return outputs, self._values(features), tf.concat(states, 1) if states else None

    def _values(self, features: tf.Tensor) -> tf.Tensor:
        values = self._value_head(features)
        return values if self._estimate_q else values[:, 0]

    def _outputs(self, inputs: tf.Tensor, state: Any = None) -> Any:
        """Logits or means. Given the policy network's state, they come with the next one."""
        standard = self._standardize(tf.cast(inputs, tf.float32))
        features, states = apply_network(self.policy_network, standard, state, None)
        return (self.pdtype._head(features), *states) if states else self.pdtype._head(features)

    def _scores(self, inputs: tf.Tensor, samples: Any, state: Any, starts: Any, allowed: Any) -> Scores:
        outputs, values, states = self._forward(inputs, state, starts, allowed)
        return Scores(outputs, values, None if samples is None else self._neglogps(outputs, samples), states)

    def _neglogps(self, outputs: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        return self.pdtype._from_outputs(outputs).neglogp(samples)

    def _snapshot(self) -> Callable[..., Any]:
        """The fastest form of `_outputs`. It and `_numpy_values` hold until the weights next change."""
        if self._numpy_outputs is None:
            return self._graph_outputs
        self._mirror.refresh()
        return self._numpy_outputs

    def _evaluate(
        self,
        inputs: np.ndarray,
        samples: Any = None,
        state: Any = None,
        starts: Any = None,
        allowed: Any = None,
        *,
        is_rollout: bool = False,
    ) -> Scores:
        """As `__call__` takes them, but arrays, and without `starts` each sequence has one step."""
        score = self._rollout_scores if is_rollout else self._graph_scores
        return in_pieces(score, inputs, samples, state, starts, allowed)

    def _with_neglogps(self, pieces: list[Scores], samples: Any) -> Scores:
        """Joins the scores of inputs whose samples were not yet drawn."""
        scores = joined(pieces)
        return scores if samples is None else scores._replace(neglogps=self._graph_neglogps(scores.outputs, samples))

    def _fed(self, observation: Any, feed: dict[str, Any]) -> tuple[np.ndarray, Any, Any]:
        inputs, mask = self._interface.observations.encode(observation), feed.get("action_mask")
        state = given_state(feed.get("S"), feed.get("M"), len(inputs), self._state_width) if self._state_width else None
        return inputs, state, None if mask is None else self._interface.actions.allowed(mask, len(inputs))

    def _choose(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        noise = 0 if rng is None else self.pdtype._draw_noise(rng, outputs.shape[:-1])
        return self.pdtype._mode(outputs + noise)

    def _acting(self, forward: Callable[..., Any], rng: np.random.Generator | None) -> Acting:
        return Acting(self._interface, forward, functools.partial(self._choose, rng), self._acting_width)

    def _tensor_acting(self) -> TensorActing:
        coder = self._interface.actions

        def box_action(outputs: tf.Tensor) -> tf.Tensor:
            return stretched(coder, outputs[:, : math.prod(coder.space.shape)])

        return TensorActing(self._outputs, box_action, self._acting_width)

    def _actor(self, rng: np.random.Generator | None) -> Actor:
        """A quick `predict` for as long as the weights stay the same. It samples with `rng` if there is one."""
        return self._acting(self._snapshot(), rng).actor()

    def _refuse_memory(self, algorithm: str) -> None:
        if self._state_width:
            raise UsageError(f"{algorithm} {NOT_TRAINABLE}")

    def _observe(self, inputs: np.ndarray, communicator: Communicator) -> None:
        """Add inputs to the statistics of `normalize_observations`. All ranks call this together."""
        if self.ob_rms is not None:
            self.ob_rms._update_with(communicator, inputs[:, self._standardize.pixels :])
            self._standardize.adopt(self.ob_rms.mean, self.ob_rms.std)

    def _weights(self) -> dict[str, tf.Variable]:
        """Every variable once, under a name that doesn't depend on Keras's automatic layer names."""
        parts = {
            "standardize": [weight.value for weight in self._standardize.weights],
            "policy_network": [weight.value for weight in self.policy_network.weights],
            "value_network": [weight.value for weight in self.value_network.weights],
            "policy_head": self.pdtype.trainable_variables,
            "value_head": [weight.value for weight in self._value_head.weights],
        }
        named: dict[int, tuple[str, tf.Variable]] = {}
        for part, variables in parts.items():
            for index, variable in enumerate(variables):
                named.setdefault(id(variable), (f"{part}.{index}", variable))
        return dict(named.values())

    def _get_state(self) -> State:
        return {
            "env": self._interface.get_state(),
            "network": self._description,
            "weights": {name: np.asarray(variable.numpy()) for name, variable in self._weights().items()},
            "input_statistics": self.ob_rms and self.ob_rms.get_state(),
        }

    def _set_state(self, saved: State) -> None:
        """Nothing changes unless all of `saved` fits."""
        name = saved.get("path", "The saved model")
        self._interface.check_saved(
            saved["env"], name, any(map(has_convolutions, (self.policy_network, self.value_network)))
        )
        check_same_network(self._description, saved["network"], name)
        restore_weights(self._weights(), saved["weights"], name)
        self._interface.adopt_scales(saved["env"])
        if self.ob_rms is not None:
            self.ob_rms.set_state(saved["input_statistics"])
