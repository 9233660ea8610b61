"""From whatever a user gave as `network` to a Keras model, and to a description that a file can hold."""

import contextlib
import inspect
import json
import math
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from baselines._algorithms import where_option_is
from baselines._arguments import is_plain, options_of, takes_any_keyword
from baselines._entrance.spec import Columns
from baselines._envs.images import Image, byte_images, cnn_options_for
from baselines._errors import UsageError, suggest
from baselines._limits import TooLargeError
from baselines._networks.convolutions import has_convolution
from baselines._networks.encoders import other_columns
from baselines._storage.state_file import State
from baselines._tensor import activations
from baselines._tensor.backend import keras
from baselines._tensor.building import users_layers
from baselines._tensor.copying import clone, is_functional
from baselines._tensor.layers import orthogonal_dense
from baselines._tensor.parts import all_layers, note_new_weights
from baselines._tensor.recurrent import Recurrent, as_cell
from baselines._tensor.weight_budget import counting_weights, uncharged_weights
from baselines.common.models import get_network_builder, nature_cnn, pixel_cnn

_WIDE_LAYER = 256
_JOINING_UNITS = 256


def check_network_options(network: Any, options: Iterable[str], other_names: Iterable[str] = ()) -> None:
    """Refuse an option that `network` doesn't take. `other_names` are what else it may be a misspelling of."""
    factory = get_network_builder(network) if isinstance(network, str) else None
    if factory and takes_any_keyword(factory):
        return
    own = list(options_of(factory)) if factory else []
    for name in options:
        if name not in own:
            takes = f"The network {network} takes {', '.join(own) or 'none'}."
            advice = takes if factory else "A network that is given as an object takes none."
            advice = suggest(name, [*own, *other_names], advice)
            raise UsageError(f"Nothing uses the option {name!r}. {advice}{where_option_is(name)}")


class NetworkChoice:
    """A registered name with its options, a Keras layer or model, or a function of a `keras.Input`.

    A recurrent network is a cell, a pair of a torso and a cell, or a function that returns features and a cell.
    """

    def __init__(self, network: Any, options: dict[str, Any] | None = None) -> None:
        self._network, self._options = network, options or {}
        has_torso = isinstance(network, list | tuple) and len(network) == 2 and as_cell(network[1]) is not None
        torso = network[0] if has_torso else network
        if not (isinstance(network, str) or callable(torso)) or isinstance(torso, type):
            raise UsageError(
                f"{network!r} is not a network. Give a name such as 'mlp', a Keras layer or model, a function, "
                "or a pair of one of the last two and an RNN cell."
            )
        check_network_options(network, self._options)
        origin = (network, self._options) if isinstance(network, str) else getattr(network, "_origin", None)
        self.given_options: dict[str, Any] = origin[1] if origin else {}
        self.description: Any = origin and _describe(*origin)
        self._reads_keys = is_functional(torso) and (isinstance(torso.input, dict) or len(torso.inputs) > 1)
        self._has_statistics = self._is_for_critic = False

    def options_for(self, network: Any) -> dict[str, Any]:
        """Those of this one's options that another network takes."""
        known = options_of(get_network_builder(network)) if isinstance(network, str) else {}
        return {name: value for name, value in self._options.items() if name in known}

    @staticmethod
    def clone_of(built: Any, made: dict[Any, Any]) -> Any:
        """What `build` gave, with new weights."""
        if isinstance(built, Recurrent):
            return Recurrent(NetworkChoice.clone_of(built.torso, made), clone(built.cell, made=made))
        return clone(built, made=made)

    @property
    def is_stock(self) -> bool:
        return _is_stock(getattr(self._network, "source", self._network))

    @property
    def is_wide(self) -> bool:
        name, options = (self.description or {"name": None, "options": {}}).values()
        units = max(options.get("num_hidden", 0), options.get("critic_hidden") or 0)
        return units * (4 if name == "simba" else 1) >= _WIDE_LAYER

    def build(
        self,
        shape: tuple[int, ...],
        images: Sequence[Any] = (),
        as_copy: bool = False,
        *,
        action_size: int = 0,
        for_critic: bool = False,
        keys: Any = None,
        visible: np.ndarray | None = None,
    ) -> Any:
        """A Keras model, or a `Recurrent`, from float observations to flat features. A copy shares no weights.

        An observation is one of `images`, or a flat row that holds them. Bare shapes are those of bytes at a row's
        start. With `action_size` the model takes flat rows that end in the action. `keys` is `EnvSpec.keys`, and
        `visible` is 0 for the columns that the network mustn't see.
        """
        self._is_for_critic = for_critic or bool(action_size)
        if images and not isinstance(images[0], Image):
            images = byte_images(images)
        inputs = keras.Input((math.prod(shape) + action_size,) if action_size else shape, dtype="float32")
        seen = inputs if visible is None else keras.layers.Rescaling(visible, dtype="float32")(inputs)
        with counting_weights():
            if self._reads_keys and keys is None:
                raise UsageError("The network has several inputs, but the observations are no Dict or Tuple.")
            try:
                features, cell = self._on_observations(seen, shape, images, as_copy, keys)
            except (UsageError, AttributeError, RuntimeError, KeyError) as error:
                if keys is None or self._reads_keys or _is_stock(self._network) or isinstance(error, TooLargeError):
                    raise
                features, cell = self._on_keys_instead(error, seen, shape, as_copy, keys)
            if features.dtype != "float32":
                features = keras.ops.cast(features, "float32")
            torso = keras.Model(inputs, features)
            self._has_statistics |= any(isinstance(x, keras.layers.Normalization) for x in all_layers(torso))
            return torso if cell is None else Recurrent(torso, cell)

    def build_on_parts(
        self, images: Sequence[Image], others: int, as_copy: bool, *, for_critic: bool = False, is_bare: bool = False
    ) -> Any:
        """`build`, with an input for each image and then one for so many `others`. A bare image has nothing else."""
        self._is_for_critic = for_critic
        inputs = [_noted(keras.Input(image.shape, dtype="float32"), image) for image in images]
        rest = [keras.Input((others,), dtype="float32")] if others else []
        with uncharged_weights():  # the caller keeps only a part
            features, cell = self._apply(inputs[0], as_copy) if is_bare else self._on_parts(inputs, rest, as_copy)
        torso = keras.Model([*inputs, *rest], keras.ops.cast(features, "float32"))
        return torso if cell is None else Recurrent(torso, cell)

    def _on_observations(
        self, inputs: Any, shape: tuple[int, ...], images: Sequence[Image], as_copy: bool, keys: Any
    ) -> tuple[Any, Any]:
        size, has_action = math.prod(shape), inputs.shape[1:] != shape
        if has_action and (self._reads_keys or self._has_statistics):  # the network has no place for the action
            obs = keras.ops.reshape(inputs[:, :size], (-1, *shape))
            features, cell = self._on_observations(obs, shape, images, as_copy, keys)
            return _joined([keras.ops.cast(features, "float32"), inputs[:, size:]]), cell
        if self._reads_keys:
            return self._apply(_by_keys(inputs, keys, _torso_in(self._network)), as_copy)
        if images and len(inputs.shape) == 2:
            return self._on_joined_images(inputs, images, as_copy)
        return self._apply(_noted(inputs, images[0]) if images else inputs, as_copy)

    def _on_keys_instead(self, error: Exception, inputs: Any, shape: Any, as_copy: bool, keys: Any) -> tuple[Any, Any]:
        """Only a trial shows that a function or a layer reads x["key"]."""
        self._reads_keys = True
        try:
            return self._on_observations(inputs, shape, (), as_copy, keys)
        except (UsageError, AttributeError, RuntimeError, KeyError) as by_keys:
            self._reads_keys = False
            names = ", ".join(map(str, keys)) if isinstance(keys, dict) else f"0 to {len(keys) - 1}"
            raise UsageError(f"{error} Nor does it take their parts ({names}): {by_keys!r}") from by_keys

    def _apply(self, inputs: Any, as_copy: bool) -> tuple[Any, Any]:
        """Flat features, and the cell that follows them or None."""
        network, cell = self._network, None
        if isinstance(network, str):
            network = get_network_builder(network)(**self._options)
        elif isinstance(network, list | tuple):
            network, cell = network[0], _prepared(as_cell(network[1]), as_copy)
        elif as_cell(network) is not None:
            network, cell = keras.layers.Flatten("channels_last"), _prepared(as_cell(network), as_copy)
        used = _prepared(network, as_copy, None if self._reads_keys else inputs.shape[1:])
        if isinstance(inputs, keras.KerasTensor):
            inputs._is_for_critic = self._is_for_critic
        with contextlib.nullcontext() if _is_stock(network) else users_layers():
            features, own_cell = _call(used, inputs)
        if used is not network:
            _copy_frozen_weights(network, used)
        if len(features.shape) != 2 or features is inputs:
            features = keras.layers.Flatten("channels_last")(features)
        return features, own_cell if cell is None else cell

    def _on_joined_images(self, inputs: Any, parts: Sequence[Image], as_copy: bool) -> tuple[Any, Any]:
        """A network that takes vectors follows a stock CNN. One that only takes images is that CNN itself."""
        images = [
            _noted(keras.ops.reshape(inputs[:, part.start : part.end], (-1, *part.shape)), part) for part in parts
        ]
        return self._on_parts(images, [inputs[:, part] for part in other_columns(parts, inputs.shape[1])], as_copy)

    def _on_parts(self, images: list[Any], rest: list[Any], as_copy: bool) -> tuple[Any, Any]:
        if self.description and self.description["name"] == "pixel_cnn":  # it has a place for the rest
            return pixel_cnn(**options_in(self.description))(images, rest), None
        if not has_convolutions(self._network):  # a layer that has failed on one shape won't take another
            try:
                return self._apply(keras.ops.concatenate([*map(_stock_cnn, images), *rest], axis=1), as_copy)
            except UsageError as error:
                if isinstance(error, TooLargeError):
                    raise
        features, cells = zip(*(self._apply(image, as_copy or i > 0) for i, image in enumerate(images)), strict=True)
        if cells[0] is not None:
            return keras.ops.concatenate([*features, *rest], axis=1), cells[0]
        return _joined([*features, *rest]), None


def _joined(features: list[Any]) -> Any:
    """The heads are linear, so without a layer here no answer could depend on two parts together."""
    joined = keras.ops.concatenate(features, axis=1)
    return orthogonal_dense(_JOINING_UNITS, math.sqrt(2), activation="relu")(joined)


def _is_stock(network: Any) -> bool:
    origin = get_network_builder(network) if isinstance(network, str) else network
    return inspect.isfunction(origin) and str(origin.__module__).startswith("baselines.common")


def _torso_in(network: Any) -> Any:
    torso = network[0] if isinstance(network, list | tuple) else network
    return torso.torso if isinstance(torso, Recurrent) else torso


def _by_keys(rows: Any, keys: Any, network: Any = None) -> Any:
    """The parts of a flat row, nested as the observations are. A Keras model gets those that its inputs name."""
    if isinstance(keys, Columns):
        return keras.ops.reshape(rows[:, keys.start : keys.end], (-1, *keys.shape))
    if not isinstance(keys, dict):
        return [_by_keys(rows, part) for part in keys]
    if not is_functional(network):
        return {key: _by_keys(rows, part) for key, part in keys.items()}
    names = list(network.input) if isinstance(network.input, dict) else [tensor.name for tensor in network.inputs]
    for name in names:
        if name not in keys:
            raise UsageError(f"The network's input {name!r} is no key of the observations. {suggest(name, keys)}")
    parts = {name: _by_keys(rows, keys[name]) for name in names}
    return parts if isinstance(network.input, dict) else list(parts.values())


def _noted(tensor: Any, image: Image) -> Any:
    """The stock networks read this note. Any other gets the env's own values."""
    tensor._image = image
    return tensor


def _copy_frozen_weights(original: Any, copy: Any) -> None:
    """They would otherwise be random and stay so. Where they don't fit the copy's input, it is thawed instead."""
    if [weight.shape for weight in original.weights] != [weight.shape for weight in copy.weights]:
        copy.trainable = True
        return
    for own, theirs in zip(copy.weights, original.weights, strict=True):
        if not theirs.trainable:
            own.assign(theirs)
            own.trainable = False
    note_new_weights(copy)


def has_convolutions(network: Any) -> bool:
    """As far as can be told without calling it."""
    return has_convolution(_torso_in(network))


def _stock_cnn(images: Any) -> Any:
    return nature_cnn(images, **cnn_options_for([images.shape[1:]]))


def _prepared(network: Any, as_copy: bool, input_shape: Any = None) -> Any:
    if isinstance(network, keras.Layer):
        if as_copy:
            network = clone(network, input_shape)
            network.name += f"_{id(network)}"  # a Keras model refuses two layers of one name
        _reseed(network)
    return network


def _describe(name: str, given: dict[str, Any]) -> State | None:
    """The name and all options, or None if an option is an object."""
    defaults = {
        option.name: option.default
        for option in options_of(get_network_builder(name)).values()
        if option.default is not inspect.Parameter.empty and is_plain(option.default)
    }
    options = {**defaults, **given}
    if name == "mlp":
        options["activation"] = activations.by_name(options["activation"] or "linear")
    options = {key: _storable(value) for key, value in options.items()}
    return json.loads(json.dumps({"name": name, "options": options})) if is_plain(options) else None


def _storable(value: Any) -> Any:
    if callable(value) and isinstance(name := activations.by_name(value), str):
        return {"activation_function": name}
    return value.item() if isinstance(value, np.generic) else value


def options_in(description: State) -> dict[str, Any]:
    """The keywords for the factory that a description names."""
    return {
        key: activations.function_named(value["activation_function"])
        if isinstance(value, dict) and "activation_function" in value
        else value
        for key, value in description["options"].items()
    }


def _reseed(network: Any) -> None:
    """Keras draws a layer's seeds when it is made, which is before `learn` can seed anything."""
    for layer in all_layers(network):
        if getattr(layer, "seed", 0) is None and hasattr(layer, "seed_generator"):
            layer.seed_generator.state.assign([random.randrange(2**30), 0])
        for name, value in list(vars(layer).items()):
            is_random = isinstance(value, keras.initializers.Initializer) and hasattr(value, "seed")
            if is_random and not layer.built and value.get_config().get("seed", 0) is None:
                setattr(layer, name, type(value).from_config(value.get_config()))


def _call(network: Callable[[Any], Any], inputs: Any) -> tuple[Any, Any]:
    try:
        features = network(inputs)
    except UsageError:
        raise
    except (ValueError, TypeError) as error:
        if "KerasTensor" in str(error) and "TensorFlow function" in str(error):
            raise UsageError(
                "The network function applied a raw tf.* function to its input, which is a keras.Input. Use "
                "Keras layers and keras.ops there, or move the tf.* code into the call method of a layer."
            ) from error
        raise UsageError(
            f"The network can't be applied to observations of shape {tuple(inputs.shape[1:])}: {error}"
        ) from error
    cell = as_cell(features[1]) if isinstance(features, tuple) and len(features) == 2 else None
    features = features if cell is None else features[0]
    if not isinstance(features, keras.KerasTensor):
        raise UsageError(
            f"The network gave a {type(features).__name__}, not one tensor of features. Return its last layer's output."
        )
    return features, cell
