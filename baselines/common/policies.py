"""A stochastic policy with a value function, for any supported pair of spaces."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._arguments import PathLike, checked, options_of
from baselines._envs.interface import EnvInterface
from baselines._envs.spaces import is_image
from baselines._errors import UsageError
from baselines._mpi.team import Team
from baselines._storage.model_file import MODEL_FORMAT, read_model
from baselines._storage.state_file import State
from baselines._tensor import numpy_network
from baselines._tensor.backend import keras, prepare_runtime, tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.layers import Standardize, orthogonal_dense
from baselines._tensor.network_choice import NetworkChoice, check_network_options
from baselines._tensor.saved_networks import check_same_network, restore_weights
from baselines.common.distributions import Pd, make_pdtype
from baselines.common.mpi_running_mean_std import RunningMeanStd

__all__ = ["PolicyWithValue", "build_policy"]

_POLICY_OPTIONS = ("value_network", "normalize_observations")
# Rows are evaluated in pieces of about this many numbers, which bounds the memory for images.
_NUMBERS_AT_ONCE = 2**23


@checked
def build_policy(
    env: Any,
    policy_network: Any,
    value_network: str | Callable[..., Any] | None = None,
    normalize_observations: bool = False,
    estimate_q: bool = False,
    **policy_kwargs: Any,
) -> Callable[..., "PolicyWithValue"]:
    """A function that makes a `PolicyWithValue` for the spaces of `env`.

    Args:
        env: Any env or vector env.
        policy_network: A registered name, a Keras layer or model, or a function from observations to features.
        value_network: None or shared: the value head sits on the policy's network. copy: on a second network
            like it. Or any other network.
        normalize_observations: Whether the policy standardises its inputs by running statistics and clips
            them to 5.
        estimate_q: Whether the value head gives a value for each discrete action.
        policy_kwargs: Options of the named network.
    """
    interface = env if isinstance(env, EnvInterface) else EnvInterface.of(env)
    network = NetworkChoice(policy_network, policy_kwargs)
    if normalize_observations and is_image(interface.observation_space):
        raise UsageError("normalize_observations doesn't apply to images, which the networks scale. Leave it out.")
    if estimate_q and not isinstance(interface.action_space, spaces.Discrete):
        raise UsageError(f"estimate_q needs Discrete actions, not {interface.action_space}. Leave it out.")
    value_choice = "shared" if value_network is None else value_network
    second_network = value_choice if value_choice in ("shared", "copy") else NetworkChoice(value_choice)

    def make_policy(
        nbatch: int | None = None, nsteps: int | None = None, sess: Any = None, observ_placeholder: None = None
    ) -> PolicyWithValue:
        """A new policy. It takes batches of any size, `nbatch` included. `sess` has no effect."""
        if observ_placeholder is not None:
            raise UsageError("TensorFlow 2 has no placeholders. Call the policy on your tensor: policy(inputs).")
        return PolicyWithValue(interface, network, second_network, normalize_observations, estimate_q)

    return make_policy


def _check_policy_options(learn: Callable[..., Any], network: Any, options: dict[str, Any]) -> None:
    """Refuse, before any env starts, a keyword of `learn` that neither the policy nor its network takes."""
    check_network_options(network, options.keys() - _POLICY_OPTIONS, [*_POLICY_OPTIONS, *options_of(learn)])


class PolicyWithValue:
    """Networks and heads that give an action distribution and a value. `build_policy` makes them."""

    initial_state = None

    def __init__(
        self,
        interface: EnvInterface,
        network: NetworkChoice,
        value_network: NetworkChoice | str,
        normalize_observations: bool,
        estimate_q: bool,
    ) -> None:
        shape = interface.observations.shape
        prepare_runtime(is_large_network=len(shape) >= 3 or network.is_wide)
        self._interface = interface
        self._estimate_q = estimate_q
        self._description = {
            "policy": network.description,
            "value": value_network if isinstance(value_network, str) else value_network.description,
            "normalize_observations": normalize_observations,
            "estimate_q": estimate_q,
        }
        self._rng = np.random.default_rng(np.random.randint(2**31))

        self.ob_rms = RunningMeanStd(shape=shape) if normalize_observations else None
        self._standardize: Any = Standardize() if normalize_observations else keras.layers.Identity()
        self._standardize.build(tf.TensorShape([None, *shape]))
        self.policy_network = self.value_network = network.build(shape)
        if value_network == "copy":
            self.value_network = network.build(shape, as_copy=True)
        elif isinstance(value_network, NetworkChoice):
            self.value_network = value_network.build(shape)
        self.pdtype = make_pdtype(interface.action_space)
        self.pdtype._build(self.policy_network.output_shape[-1], gain=0.01, bias=0.0)
        self._value_head = orthogonal_dense(self.pdtype.param_shape()[0] if estimate_q else 1, gain=1.0)
        self._value_head.build(self.value_network.output_shape)

        self._acting_layers = [self._standardize, self.policy_network, self.pdtype._head]
        self._acts_in_numpy = numpy_network.has_numpy_twin(self._acting_layers, shape)
        inputs = tf.TensorSpec((None, *shape), interface.observations.dtype)
        samples = tf.TensorSpec((None, *self.pdtype.sample_shape()), self.pdtype.sample_dtype())
        self._graph_outputs = compile_for_any_batch(self._outputs, inputs)
        self._graph_scores = compile_for_any_batch(self._scores, inputs, samples)

    def __call__(self, inputs: tf.Tensor) -> tuple[Pd, tf.Tensor]:
        """The action distribution and the values for a batch of network inputs, as differentiable tensors."""
        standard = self._standardize(tf.cast(inputs, tf.float32))
        features = value_features = self.policy_network(standard, training=False)
        if self.value_network is not self.policy_network:
            value_features = self.value_network(standard, training=False)
        values = self._value_head(value_features)
        return self.pdtype.pdfromlatent(features)[0], values if self._estimate_q else values[:, 0]

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return [variable for variable in self._weights().values() if variable.trainable]

    def step(self, observation: Any, **extra_feed: Any) -> tuple[np.ndarray, np.ndarray, None, np.ndarray]:
        """Sample for observations as the training env gives them: (actions, values, state, -log p).

        Always batched, and Box actions are not clipped. Keywords, such as `S` and `M`, are ignored.
        """
        inputs = self._interface.observations.encode(observation)
        samples = self._choose(self._graph_outputs(inputs), self._rng)
        values, neglogps = self._evaluate(inputs, samples)
        return self._interface.actions.unclipped(samples), values, None, neglogps

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        return self._values(self._interface.observations.encode(ob))

    def predict(
        self, obs: Any, *, state: Any = None, done: Any = None, action_mask: Any = None, deterministic: bool = True
    ) -> tuple[Any, None]:
        """(action, state) for one raw observation or a batch. The env accepts the action as it is.

        Args:
            obs: As the env gives it without `VecNormalize`. The saved statistics are applied and left unchanged.
            state: What the previous call returned. Feed-forward policies have none.
            done: Whether each observation starts an episode, which resets its state.
            action_mask: For Discrete actions, non-zero for each one that may be chosen.
            deterministic: Whether to take the likeliest action rather than sample.
        """
        rng = None if deterministic else self._rng
        return self._predict(self._graph_outputs, obs, rng, action_mask), None

    def save(self, save_path: PathLike) -> None:
        MODEL_FORMAT.write(save_path, {"algorithm": "policy", **self._get_state()})

    def load(self, load_path: PathLike) -> None:
        self._set_state(read_model(load_path))

    def make_env(self, render_mode: str | None = None) -> Any:
        """A new env like the training env, whose observations `predict` takes."""
        return self._interface.make_env(render_mode)

    def _outputs(self, inputs: tf.Tensor) -> tf.Tensor:
        """Logits or means."""
        return self.pdtype._head(self.policy_network(self._standardize(tf.cast(inputs, tf.float32)), training=False))

    def _scores(self, inputs: tf.Tensor, samples: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        pd, values = self(inputs)
        return values, pd.neglogp(samples)

    def _snapshot(self) -> numpy_network.ArrayFunction:
        """The fastest function from inputs to logits or means. It holds until the weights next change."""
        if self._acts_in_numpy:
            return numpy_network.snapshot(self._acting_layers, self._interface.observations.shape)
        return self._graph_outputs

    def _evaluate(self, inputs: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values, and -log p of `samples`."""
        rows = max(1, _NUMBERS_AT_ONCE // inputs[0].size)
        pieces = [self._graph_scores(inputs[i : i + rows], samples[i : i + rows]) for i in range(0, len(inputs), rows)]
        values, neglogps = map(np.concatenate, zip(*pieces, strict=True))
        return values, neglogps

    def _values(self, inputs: np.ndarray) -> np.ndarray:
        return self._evaluate(inputs, np.zeros((len(inputs), *self.pdtype.sample_shape()), np.int32))[0]

    def _choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        noise = 0 if rng is None else self.pdtype._draw_noise(rng, outputs.shape[:-1])
        return self.pdtype._mode(outputs + noise)

    def _predict(
        self, forward: Callable[..., np.ndarray], obs: Any, rng: np.random.Generator | None, action_mask: Any = None
    ) -> Any:
        inputs, is_single = self._interface.inputs_from_raw(obs)
        outputs = forward(inputs)
        if action_mask is not None:
            outputs = np.where(self._interface.actions.allowed(action_mask, len(inputs)), outputs, -np.inf)
        actions = self._interface.actions.to_env(self._choose(outputs, rng))
        return actions[0] if is_single else actions

    def _actor(self, rng: np.random.Generator | None) -> Callable[[Any], Any]:
        """A quick `predict` for as long as the weights stay the same. It samples with `rng` if there is one."""
        forward = self._snapshot()
        return lambda obs: self._predict(forward, obs, rng)

    def _observe(self, inputs: np.ndarray, team: Team) -> None:
        """Add inputs to the statistics of `normalize_observations`. All ranks call this together."""
        if self.ob_rms is not None:
            self.ob_rms._update_with(team, inputs)
            self._standardize.mean.assign(self.ob_rms.mean)
            self._standardize.std.assign(self.ob_rms.std)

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
        self._interface.check_saved(saved["env"], name)
        check_same_network(self._description, saved["network"], name)
        restore_weights(self._weights(), saved["weights"], name)
        self._interface.adopt_normalizer(saved["env"])
        if self.ob_rms is not None:
            self.ob_rms.set_state(saved["input_statistics"])
