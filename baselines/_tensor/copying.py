"""Keras layers made anew, with fresh weights, for a critic or a target, a model's copy, or another process.

Keras's own way goes through configs alone, which can't hold a user's functions or classes unless those are registered.
"""

import contextlib
import functools
import inspect
import io
import types
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle
import numpy as np

from baselines._arguments import is_plain
from baselines._errors import UsageError
from baselines._tensor.backend import keras, tf
from baselines._tensor.parts import all_layers, weights_of


def is_functional(layer: Any) -> bool:
    return type(layer).__name__ == "Functional"


def clone(layer: Any, input_shape: Any = None, made: dict[Any, Any] | None = None) -> Any:
    """A model's copy takes `input_shape`, which for a critic has the action too.

    `made` collects the clones by their originals, so that a layer that is used twice stays one.
    """
    made = {} if made is None else made
    inner = functools.partial(clone, made=made)
    if layer in made:
        return made[layer]
    if type(layer) is keras.Sequential:
        made[layer] = keras.Sequential(list(map(inner, layer.layers)))
    elif is_functional(layer):
        has_other_input = input_shape and layer.input_shape[1:] != input_shape
        made[layer] = keras.models.clone_model(layer, keras.Input(input_shape) if has_other_input else None, inner)
    else:
        make, keywords = _recipe(layer)
        made[layer] = make(_with_layers(inner, keywords))
    return made[layer]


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
            return _connected, (_wiring(thing, layers), layers)
        if isinstance(thing, keras.Layer):
            make, attributes = _recipe(thing)
            return make, (attributes,)
        return super().reducer_override(thing)


def _wiring(model: Any, layers: dict[str, Any]) -> dict[str, Any]:
    """A functional model's config with only the names of `layers`, whose own configs may not exist."""
    with contextlib.ExitStack() as hiding:
        for name, layer in layers.items():
            hiding.enter_context(_swapped(layer, {"get_config": functools.partial(dict, name=name)}))
        graph = model.get_config()
    for entry in (entry for entry in graph["layers"] if entry["name"] in layers):
        entry.update(registered_name="given", build_config=None, compile_config=None)
    return graph


def _connected(graph: dict[str, Any], layers: dict[str, Any]) -> Any:
    given = types.SimpleNamespace(from_config=lambda config: layers[config["name"]])
    return keras.Model.from_config(graph, custom_objects={"given": given})


def _recipe(layer: Any) -> tuple[Callable[[dict[str, Any]], Any], dict[str, Any]]:
    """A function that makes a new layer, and the keywords that it needs. Layers among those have to be cloned."""
    if type(layer) is keras.layers.Lambda:
        config = {"function": layer.function, "output_shape": layer._output_shape, "arguments": layer.arguments}
        return lambda own: keras.layers.Lambda(**own), config | {"name": layer.name, "dtype": layer.dtype_policy.name}
    # Keras would look for the source of a lambda, which a prompt or another process doesn't have.
    lambdas = [name for name, x in vars(layer).items() if getattr(x, "__name__", "") == "<lambda>"]
    try:
        with _swapped(layer, dict.fromkeys(lambdas if _is_from_keras(layer) else (), keras.activations.linear)):
            config = layer.get_config()
    except (NotImplementedError, TypeError, ValueError):  # Keras notes no arguments for a subclass of Model
        return functools.partial(_assembled, type(layer), layer.name, layer.dtype_policy.name), _attributes_of(layer)
    for name in config:
        own = getattr(layer, name, None)  # such as an activation or a regulariser
        if callable(own) and not isinstance(own, keras.Layer) and not _is_from_keras(own):
            config[name] = own
    classes = {type(inner).__name__: type(inner) for inner in all_layers(layer) if not _is_from_keras(inner)}
    return functools.partial(_from_config, type(layer), classes), config


def _attributes_of(model: Any) -> dict[str, Any]:
    """What its own `__init__` set, if a model with those is sure to be the same."""
    makes_weights = len(model.weights) > len(weights_of(model.layers)) if isinstance(model, keras.Model) else True
    if makes_weights or type(model).build is not keras.Model.build:
        raise _uncopyable(model.name)
    of_keras = vars(keras.Model(name=model.name))
    own = {name: x for name, x in vars(model).items() if name not in of_keras and not name.startswith("_self_")}
    for value in tf.nest.flatten(own := _with_layers(lambda layer: layer, own)):
        is_function = inspect.isfunction(value) and not value.__closure__
        if not (isinstance(value, keras.Layer | np.ndarray | np.generic) or is_function or is_plain(value)):
            raise _uncopyable(model.name)
    return own


def _assembled(kind: Any, name: str, dtype: str, attributes: dict[str, Any]) -> Any:
    model = kind.__new__(kind)
    keras.Model.__init__(model, name=name, dtype=dtype)
    for key, value in attributes.items():
        setattr(model, key, value)
    return model


def _with_layers(change: Callable[[Any], Any], value: Any) -> Any:
    """In plain containers, for which Keras has wrappers."""
    if isinstance(value, dict):
        return {key: _with_layers(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(_with_layers(change, item) for item in value)
    return change(value) if isinstance(value, keras.Layer) else value


def _from_config(kind: Any, classes: dict[str, Any], config: dict[str, Any]) -> Any:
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


@contextlib.contextmanager
def _swapped(layer: Any, attributes: dict[str, Any]) -> Iterator[None]:
    own = vars(layer)
    before = {name: own[name] for name in attributes.keys() & own.keys()}
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes.keys() - before.keys():
            del own[name]
        own.update(before)


def _is_from_keras(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("keras.")


def _uncopyable(name: str) -> UsageError:
    return UsageError(
        f"Keras can't copy the network {name} for a second use, such as value_network='copy'. Give it a get_config "
        "method, or pass a function that makes its layers."
    )
