"""The user's choice of network, and the actors, critics and targets that are made of it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from baselines._arguments import PathLike
from baselines._entrance.spec import Columns, EnvSpec
from baselines._envs.spaces import is_image
from baselines._envs.unit_actions import UnitActions
from baselines._errors import UsageError, suggest
from baselines._networks.choice import NetworkChoice, has_convolutions
from baselines._networks.encoders import after_encoder, encoder_layers, row_encoder
from baselines._networks.pretrained import PretrainedEncoder
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, prepare_runtime, tf
from baselines._tensor.building import surroundings
from baselines._tensor.layers import QuickDropout
from baselines._tensor.parts import all_layers, batch_norms, variable_of, variables_of, weights_of
from baselines._tensor.recurrent import Recurrent
from baselines._tensor.rewiring import Insertion, around_dense_layers
from baselines._tensor.weight_budget import charge, expect_copies

ValueNetwork: TypeAlias = str | Callable[..., Any] | tuple | list | None


class Network:
    """Makes copies of the network that the user chose, each with weights of its own.

    Args:
        network: A registered name, a Keras layer or model, or a function from observations to features.
        options: Those of a named network.
        value_network: For `ActorCritic`: shared, copy, or another network.
        normalize_observations: For `ActorCritic`.
        critic_keys: The keys of a Dict observation that only critics see.
    """

    def __init__(
        self,
        network: Any = "mlp",
        options: dict[str, Any] | None = None,
        *,
        value_network: Any = None,
        normalize_observations: bool | None = None,
        critic_keys: Sequence[str] = (),
    ) -> None:
        self._given, self._options, self._value_network = network, options or {}, value_network
        self._choice = NetworkChoice(network, options)
        self.normalize_observations, self.critic_keys = normalize_observations, list(critic_keys)
        self._torsos: list[Any] = []
        self._taken: set[int] = set()
        self._clones: dict[Any, Any] = {}
        self.has_critic = self._has_encoder = self._is_frozen = False
        self._pretrained: PretrainedEncoder | None = None
        self._thawable: list[Any] = []

    @property
    def name(self) -> str | None:
        """That of a registered network."""
        return self._choice.description and self._choice.description["name"]

    @property
    def options(self) -> dict[str, Any]:
        """Those of a registered network that the user, the preset or `set_defaults` gave."""
        return dict(self._choice.given_options)

    @property
    def critic_options(self) -> list[str]:
        """The names of the options that are set, and that only a critic has a use for."""
        options = self.options | {"critic_keys": self.critic_keys}
        return [name for name in ("critic_keys", "critic_hidden", "critic_blocks") if options.get(name)]

    @property
    def description(self) -> State:
        """What a model's file says of it."""
        return {"policy": self._choice.description} | ({"critic_keys": self.critic_keys} if self.critic_keys else {})

    @property
    def value_network(self) -> "str | Network | None":
        """shared, copy, None, or another network, which gets those of this one's options that it takes."""
        if self._value_network is None or self._value_network in ("shared", "copy"):
            return self._value_network
        other = Network(self._value_network, self._choice.options_for(self._value_network))
        for name in self.options.keys() & self.critic_options - other.options.keys():
            raise UsageError(f"{name} is no option of the value_network. Leave it out.")
        other._taken, other._clones, self.has_critic = self._taken, self._clones, True
        return other

    def is_large(self, spec: EnvSpec) -> bool:
        """Whether it gains from several threads."""
        return len(spec.observations.shape) >= 3 or bool(spec.images()) or self._choice.is_wide

    def set_defaults(self, name: str, **options: Any) -> None:
        """If this is the network `name`, it gets these options unless the user set them."""
        if isinstance(self._given, str) and self._given == name:
            self._options = options | self._options
            self._choice = NetworkChoice(name, self._options)

    def adapt(self, change: Callable[[Any], Any]) -> None:
        """Use `change(given)` in place of the network that the user gave. It has to come before the first copy."""
        self._given = change(self._given)
        self._choice = NetworkChoice(self._given, self._options)

    def start_encoder(self, spec: EnvSpec, path: PathLike | None, is_frozen: bool) -> None:
        """Give the convolutions of each later copy the weights of a pre-trained encoder, or freeze them, or both."""
        if (path is not None or is_frozen) and not spec.images():
            name = "freeze_encoder" if path is None else "encoder_path"
            raise UsageError(f"{name} is for observations with images, and this env has none. Leave it out.")
        self._pretrained, self._is_frozen = None if path is None else PretrainedEncoder(path), is_frozen
        if self._pretrained:
            self._pretrained.check_fits(spec, spec.normalizes_observations or bool(self.normalize_observations))

    def thaw_encoder(self, torso: Any) -> None:
        """Let later optimisers train what `start_encoder` froze in this copy. Earlier ones still leave it alone."""
        for layer in all_layers(encoder_layers(torso)):
            if layer in self._thawable:
                layer.trainable = True

    def can_share_encoder(self, spec: EnvSpec) -> bool:
        """Whether there are images, and the network can be cut after its convolutions. Only a trial shows that."""
        if not spec.images() or (spec.keys is not None and not self._choice.is_stock):  # it may read the keys
            return False
        prepare_runtime(is_large_network=True)
        try:
            after_encoder(self._on_parts(spec, is_trial=True), spec.images(), None)
        except UsageError:
            return False
        return True

    def encoder(self, spec: EnvSpec) -> Any:
        """A new copy of the convolutions, from float observations to rows. Later torsos take those, and have none."""
        if not spec.images():
            raise UsageError("shared_encoder is for observations with images, and this env has none. Leave it out.")
        prepare_runtime(is_large_network=True)
        encoder = row_encoder(self._started(self._on_parts(spec)), spec.images(), spec.observations.shape)
        charge(encoder)
        self._torsos.append(encoder)
        self._has_encoder = True
        return encoder

    def apart_from(self, *things: Any) -> "Network":
        """The same choice, whose copies share no weights with `things`."""
        other = Network(
            self._given,
            self._options,
            value_network=self._value_network,
            normalize_observations=self.normalize_observations,
            critic_keys=self.critic_keys,
        )
        other._taken = self._taken | set(map(id, map(variable_of, weights_of(*things))))
        return other

    def _keywords(self) -> dict[str, Any]:
        """Those of `learn` that make the same choice."""
        is_own = not isinstance(self._value_network, str | None)
        return {"network": self._given, **self._options, **({"value_network": self._value_network} if is_own else {})}

    def torso(
        self,
        spec: EnvSpec,
        *,
        for_critic: bool = False,
        action_size: int = 0,
        standardized: bool = False,
        recurrent: bool = False,
        may_share: bool = False,
        shape: tuple[int, ...] | None = None,
        images: Sequence[Any] = (),
    ) -> Any:
        """A new Keras model from float observations to flat features. The first copy of a layer is that layer itself.

        Args:
            spec: That of the observations.
            for_critic: Whether it also sees `critic_keys`.
            action_size: If not 0, it is a critic's, and takes the rows that `with_actions` makes.
            standardized: Whether the caller standardises all but images of bytes first.
            recurrent: Whether the caller can use a `Recurrent` in place of the model.
            may_share: Whether a function may give it the weights of an earlier copy.
            shape: That of the caller's own input, in place of the observations'.
            images: The images of bytes with which that input starts: their shapes, or those of `spec.images()`.
        """
        visible = None if for_critic or action_size or not self.critic_keys else self._visible(spec)
        self.has_critic |= for_critic or bool(action_size)
        if self._has_encoder and not shape:
            charge(torso := after_encoder(self._on_parts(spec, for_critic, action_size), spec.images(), visible))
            return torso
        parts: Sequence[Any] = images if shape else spec.images(standardized)
        if not self._torsos:
            prepare_runtime(self.is_large(spec))
        elif action_size and not shape and len(spec.observations.shape) == 3:
            # The actor has shown whether the network takes floats as an image.
            parts = parts if is_image(spec.observation_space) or has_convolutions(self._torsos[0]) else []
        torso = self._choice.build(
            shape or spec.observations.shape,
            parts,
            as_copy=bool(self._torsos or self._taken),
            action_size=action_size,
            for_critic=for_critic,
            keys=None if shape else spec.keys,
            visible=visible,
        )
        self._torsos.append(torso := self._checked(torso, recurrent, may_share))
        return self._started(torso)

    def _on_parts(self, spec: EnvSpec, for_critic: bool = False, action_size: int = 0, is_trial: bool = False) -> Any:
        images, shape = spec.images(), spec.observations.shape
        others = math.prod(shape) - sum(math.prod(image.shape) for image in images) + action_size
        roles = {"for_critic": for_critic or bool(action_size), "is_bare": len(shape) == 3 and not action_size}
        as_copy = bool(is_trial or self._torsos or self._taken)
        return self._checked(self._choice.build_on_parts(images, others, as_copy, **roles))

    def _started(self, torso: Any) -> Any:
        if self._pretrained or self._is_frozen:
            encoder = encoder_layers(torso)
            if self._pretrained:
                self._pretrained.copy_into(encoder)
            if self._is_frozen:
                self._thawable += [
                    x for x in all_layers(encoder) if x.weights and all(y.trainable for y in all_layers(x))
                ]
                encoder.trainable = False
        return torso

    def _checked(self, torso: Any, recurrent: bool = False, may_share: bool = False) -> Any:
        algorithm, own = surroundings().algorithm, set(map(id, variables_of(torso)))
        if isinstance(torso, Recurrent) and not recurrent:
            raise UsageError(
                f"{algorithm} can't train a recurrent network. Choose another, or use ppo2, a2c, acer, impala, rnd, "
                "vmpo or r2d2."
            )
        if own & self._taken:  # a function that holds its layers
            torso = self._choice.clone_of(torso, self._clones)
        elif not may_share and own & set(map(id, variables_of(*self._torsos))):
            raise UsageError(
                f"The network function gives the same weights each time, and {algorithm} needs separate copies. "
                "Make the layers inside the function, or pass the Keras model itself."
            )
        return torso

    def with_head(
        self,
        spec: EnvSpec,
        head: Any,
        *,
        before_dense: Insertion | None = None,
        after_dense: Insertion | None = None,
        **options: Any,
    ) -> Any:
        """A new torso and then the Keras layer `head`, as one model. `options` are those of `torso`.

        `before_dense` is a function that applies new Keras layers to the input of each dense layer, and of the head.
        `after_dense` does so for the output of each hidden one.
        """
        torso = self.torso(spec, **options)
        if before_dense or after_dense:
            torso = around_dense_layers(torso, before_dense, after_dense)
        if before_dense:
            torso = keras.Model(torso.input, before_dense(torso.output))
        return keras.Sequential([keras.Input(torso.input_shape[1:], dtype="float32"), torso, head])

    def actor(
        self, spec: EnvSpec, outputs_per_action: int = 1, before_dense: Insertion | None = None, head: Any = None
    ) -> Any:
        """A new model with so many linear outputs for each dimension of a Box action, or with another `head`."""
        expect_copies(4)  # it comes with critics and targets
        head = head or keras.layers.Dense(outputs_per_action * unit_actions(spec).size)
        return self.with_head(spec, head, before_dense=before_dense)

    def critics(
        self,
        spec: EnvSpec,
        count: int,
        outputs: int = 1,
        *,
        dropout: float = 0,
        layer_norm: bool = False,
        before_dense: Insertion | None = None,
        reads_normalizer: bool = True,
    ) -> "Critics":
        """New models of the value of an observation and a Box action.

        Args:
            spec: That of the env.
            count: Critics.
            outputs: Those of each, such as quantiles. Their mean is its value.
            dropout: The rate of a dropout after each hidden dense layer.
            layer_norm: Whether layer normalisation follows that.
            before_dense: As for `with_head`.
            reads_normalizer: Whether the rewards pass the env's normaliser.
        """

        def regularized(hidden: Any) -> Any:
            hidden = QuickDropout(dropout)(hidden) if dropout else hidden
            return keras.layers.LayerNormalization(epsilon=1e-6)(hidden) if layer_norm else hidden

        # Normalised rewards are small, and bootstrapping would keep a larger random start alive for long.
        scales_rewards = reads_normalizer and spec.normalizer is not None and spec.normalizer.ret_rms is not None
        start = keras.initializers.VarianceScaling(1e-4) if scales_rewards else "glorot_uniform"
        heads = (keras.layers.Dense(outputs, kernel_initializer=start) for _ in range(count))
        layers = {"before_dense": before_dense, "after_dense": regularized if dropout or layer_norm else None}
        critics = Critics(self.with_head(spec, head, action_size=unit_actions(spec).size, **layers) for head in heads)
        if dropout and batch_norms(critics):  # the dropout needs training mode where batch statistics mustn't have it
            raise UsageError("critic_dropout can't be used with batch normalisation. Use layer normalisation instead.")
        return critics

    def _visible(self, spec: EnvSpec) -> np.ndarray:
        keys, visible = spec.keys, np.ones(spec.observations.shape, np.float32)
        if not isinstance(keys, dict):
            raise UsageError("critic_keys needs Dict observations, which only the package itself has flattened.")
        for key in self.critic_keys:
            if key not in keys:
                raise UsageError(f"critic_keys names {key!r}, which is no key. {suggest(key, map(str, keys))}")
            parts = [keys[key]]
            for part in parts:
                if isinstance(part, Columns):
                    visible[part.start : part.end] = 0
                else:
                    parts += part.values() if isinstance(part, dict) else part
        if not visible.any():
            raise UsageError("critic_keys leaves the policy nothing to see. Leave out at least one key.")
        return visible


class Critics(list[Any]):
    """An ensemble of models that take the rows of `with_actions`."""

    def __call__(self, obs: tf.Tensor, actions: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Their values, [critic, row]."""
        return tf.reduce_mean(self.outputs(obs, actions, training), axis=2)

    def outputs(self, obs: tf.Tensor, actions: tf.Tensor, training: bool = False) -> tf.Tensor:
        """[critic, row, output]."""
        rows = with_actions(obs, actions)
        return tf.stack([critic(rows, training=training) for critic in self])


def with_actions(obs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """A critic's input: the flattened observation, then the action."""
    return tf.concat([tf.reshape(tf.cast(obs, tf.float32), (-1, math.prod(obs.shape[1:]))), actions], axis=1)


def polyak(targets: Any, sources: Any, tau: Any = 1) -> None:
    """Move the weights of `targets` a share `tau` of the way to those of `sources`. By default it copies them."""
    is_copy = isinstance(tau, int) and tau == 1
    for target, source in zip(weights_of(targets), weights_of(sources), strict=True):
        old, new = variable_of(target), variable_of(source)
        old.assign(new if is_copy or not old.dtype.is_floating else old + tf.cast(tau, old.dtype) * (new - old))


def unit_actions(spec: EnvSpec) -> UnitActions:
    """The env's actions as numbers from -1 to 1. It refuses any but a bounded Box."""
    return UnitActions(spec.actions, surroundings().algorithm)


def action_count(spec: EnvSpec) -> int:
    """The number of the env's actions. It refuses any but Discrete ones."""
    space = spec.action_space
    if not isinstance(space, spaces.Discrete):
        others = "sac, td3 or ppo2" if isinstance(space, spaces.Box) else "ppo2"
        raise UsageError(
            f"{surroundings().algorithm} needs Discrete actions, and this env has {space}. Use {others} for it."
        )
    return int(space.n)


def has_discrete_actions(spec: EnvSpec, other: str = "ppo2") -> bool:
    """False for Box actions. It refuses any third kind, and names an `other` algorithm that takes flat ones."""
    if not isinstance(space := spec.action_space, spaces.Box | spaces.Discrete):
        other = "ppo2" if isinstance(space, spaces.Tuple | spaces.Dict) else other
        raise UsageError(
            f"{surroundings().algorithm} needs Box or Discrete actions, and this env has {space}. Use {other} for it."
        )
    return isinstance(space, spaces.Discrete)


def use_all_cores() -> None:
    """For an agent whose own layers are wide. It has to come before the first weight is made."""
    prepare_runtime(is_large_network=True)
