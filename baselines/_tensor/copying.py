"""Keras layers made anew, with fresh weights, for a critic or a target, a model's copy, or another process.

Keras's own way goes through configs alone, which can't hold a user's functions or classes unless those are registered.
"""

import functools
import inspect
import io
import types
from collections.abc import Callable
from typing import Any

import cloudpickle

from baselines._errors import UsageError
from baselines._tensor.backend import keras
from baselines._tensor.parts import all_layers


def is_functional(layer: Any) -> bool:
    return type(layer).__name__ == "Functional"


def clone(layer: Any, input_shape: Any = None) -> Any:
    """A model's copy takes `input_shape`, which for a critic has the action too."""
    if type(layer) is keras.Sequential:
        return keras.Sequential([clone(inner) for inner in layer.layers])
    if is_functional(layer):
        has_other_input = input_shape and layer.input_shape[1:] != input_shape
        return keras.models.clone_model(layer, keras.Input(input_shape) if has_other_input else None, clone)
    return _maker(layer)()


def pickled(thing: Any) -> bytes:
    """With each layer in it as a recipe for a clone."""
    file = io.BytesIO()
    _Pickler(file).dump(thing)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        if type(thing) is keras.Sequential:
            return keras.Sequential, (thing.layers,)
        if is_functional(thing):
            layers = {x.name: x for x in thing.layers if not isinstance(x, keras.layers.InputLayer)}
            graph = thing.get_config()
            for entry in (entry for entry in graph["layers"] if entry["name"] in layers):
                entry.update(registered_name="given", config={"name": entry["name"]}, build_config=None)
            return _connected, (graph, layers)
        return (_maker(thing), ()) if isinstance(thing, keras.Layer) else super().reducer_override(thing)


def _connected(graph: dict[str, Any], layers: dict[str, Any]) -> Any:
    given = types.SimpleNamespace(from_config=lambda config: layers[config["name"]])
    return keras.Model.from_config(graph, custom_objects={"given": given})


def _maker(layer: Any) -> Callable[[], Any]:
    if type(layer) is keras.layers.Lambda:
        arguments = layer.function, layer._output_shape, layer.mask, layer.arguments
        return functools.partial(keras.layers.Lambda, *arguments, name=layer.name, dtype=layer.dtype_policy.name)
    try:
        config = layer.get_config()
    except (NotImplementedError, TypeError, ValueError) as error:
        raise _uncopyable(layer.name) from error
    for name in config:
        own = getattr(layer, name, None)  # such as an activation or a regulariser
        if callable(own) and not isinstance(own, keras.Layer) and not _is_from_keras(own):
            config[name] = own
    classes = {type(inner).__name__: type(inner) for inner in all_layers(layer) if not _is_from_keras(inner)}
    return functools.partial(_from_config, type(layer), config, classes)


def _from_config(kind: Any, config: dict[str, Any], classes: dict[str, Any]) -> Any:
    """Keras puts name, trainable and dtype in a config even where `__init__` doesn't take them."""
    parameters = inspect.signature(kind.__init__).parameters
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    lacking = set() if takes_all else {"name", "trainable", "dtype"} - parameters.keys()
    try:
        with keras.saving.custom_object_scope(classes):
            layer = kind.from_config({name: value for name, value in config.items() if name not in lacking})
    except (NotImplementedError, TypeError, ValueError) as error:
        raise _uncopyable(config.get("name", kind.__name__)) from error
    if "trainable" in lacking and config.get("trainable") is False:
        layer.trainable = False
    return layer


def _is_from_keras(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("keras.")


def _uncopyable(name: str) -> UsageError:
    return UsageError(
        f"Keras can't copy the network {name} for a second use, such as value_network='copy'. Give it a get_config "
        "method, or pass a function that makes its layers."
    )
