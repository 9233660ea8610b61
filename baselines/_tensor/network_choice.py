"""From whatever a user gave as `network` to a Keras model, and to a description that a file can hold."""

import inspect
import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from baselines._arguments import is_plain, options_of, takes_any_keyword
from baselines._envs.images import Image, byte_images, cnn_options_for
from baselines._errors import UsageError, suggest
from baselines._limits import TooLargeError
from baselines._storage.state_file import State
from baselines._tensor import activations
from baselines._tensor.backend import keras
from baselines._tensor.layers import orthogonal_dense
from baselines._tensor.recurrent import Recurrent, as_cell
from baselines._tensor.weight_budget import counting_weights
from baselines.common.models import get_network_builder, nature_cnn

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
            raise UsageError(f"Nothing uses the option {name!r}. {suggest(name, [*own, *other_names], advice)}")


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
        self.description: Any = origin and _describe(*origin)

    def other(self, network: Any) -> "NetworkChoice":
        """A second network. A registered one gets those of this one's options that it takes."""
        known = options_of(get_network_builder(network)) if isinstance(network, str) else {}
        return NetworkChoice(network, {name: value for name, value in self._options.items() if name in known})

    @property
    def is_wide(self) -> bool:
        return bool(self.description) and self.description["options"].get("num_hidden", 0) >= _WIDE_LAYER

    def build(self, input_shape: tuple[int, ...], images: Sequence[Any] = (), as_copy: bool = False) -> Any:
        """A Keras model, or a `Recurrent`, from float inputs to flat features. A copy shares no weights.

        An input is one of `images`, or a flat row that holds them. Bare shapes are those of bytes at a row's start.
        """
        inputs = keras.Input(input_shape)
        if images and not isinstance(images[0], Image):
            images = byte_images(images)
        with counting_weights():
            if images and len(input_shape) == 1:
                features, cell = self._on_joined_images(inputs, images, as_copy)
            else:
                features, cell = self._apply(_noted(inputs, images[0]) if images else inputs, as_copy)
            torso = keras.Model(inputs, features)
            return torso if cell is None else Recurrent(torso, cell)

    def _apply(self, inputs: Any, as_copy: bool) -> tuple[Any, Any]:
        """Flat features, and the cell that follows them or None."""
        network, cell = self._network, None
        if isinstance(network, str):
            network = get_network_builder(network)(**self._options)
        elif isinstance(network, list | tuple):
            network, cell = network[0], _prepared(as_cell(network[1]), as_copy)
        elif as_cell(network) is not None:
            network, cell = keras.layers.Flatten("channels_last"), _prepared(as_cell(network), as_copy)
        used = _prepared(network, as_copy, inputs.shape[1:])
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
        gaps = zip([0, *(part.end for part in parts)], [*(part.start for part in parts), inputs.shape[1]], strict=True)
        rest = [inputs[:, start:end] for start, end in gaps if start < end]
        if not has_convolutions(self._network):  # a layer that has failed on one shape won't take another
            try:
                return self._apply(keras.ops.concatenate([*map(_stock_cnn, images), *rest], axis=1), as_copy)
            except UsageError as error:
                if isinstance(error, TooLargeError):
                    raise
        features, cells = zip(*(self._apply(image, as_copy or i > 0) for i, image in enumerate(images)), strict=True)
        joined = keras.ops.concatenate([*features, *rest], axis=1)
        if cells[0] is not None:
            return joined, cells[0]
        # The heads are linear, so without this no answer could depend on two parts together.
        return orthogonal_dense(_JOINING_UNITS, math.sqrt(2), activation="relu")(joined), None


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


def has_convolutions(network: Any) -> bool:
    """As far as can be told without calling it."""
    torso = network[0] if isinstance(network, list | tuple) else network
    torso = torso.torso if isinstance(torso, Recurrent) else torso
    return isinstance(torso, keras.Layer) and any("Conv2D" in type(x).__name__ for x in torso._flatten_layers())


def _stock_cnn(images: Any) -> Any:
    return nature_cnn(images, **cnn_options_for([images.shape[1:]]))


def _prepared(network: Any, as_copy: bool, input_shape: Any = None) -> Any:
    if isinstance(network, keras.Layer):
        if as_copy:
            network = _clone(network, input_shape)
            network.name += f"_{id(network)}"  # a Keras model refuses two layers of one name
        _reseed_initializers(network)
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


def _reseed_initializers(network: Any) -> None:
    """Keras draws a layer's seeds when it is made, which is before `learn` can seed anything."""
    for layer in network._flatten_layers():
        for name, value in list(vars(layer).items()):
            is_random = isinstance(value, keras.initializers.Initializer) and hasattr(value, "seed")
            if is_random and not layer.built and value.get_config().get("seed", 0) is None:
                setattr(layer, name, type(value).from_config(value.get_config()))


def _clone(layer: Any, input_shape: Any = None) -> Any:
    """With new weights. A model's copy takes `input_shape`, which for a critic has the action too."""
    if type(layer) is keras.Sequential:
        return keras.Sequential([_clone(inner) for inner in layer.layers])
    try:
        if input_shape and type(layer).__name__ == "Functional" and layer.input_shape[1:] != input_shape:
            return keras.models.clone_model(layer, keras.Input(input_shape))
        return type(layer).from_config(layer.get_config())
    except (NotImplementedError, TypeError, ValueError):
        pass
    try:
        return keras.models.clone_model(layer)
    except (NotImplementedError, TypeError, ValueError) as error:
        raise UsageError(
            f"Keras can't copy the network {layer.name} for a second use, such as value_network='copy'. Give it a "
            "get_config method, or pass a function that makes its layers."
        ) from error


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
