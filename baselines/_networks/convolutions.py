"""Cutting a Keras model in two where its convolutions end, whoever made it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from baselines._tensor.backend import keras, tf
from baselines._tensor.copying import is_functional
from baselines._tensor.parts import all_layers


class _Call(NamedTuple):
    operation: Any
    inputs: set[int]
    outputs: list[Any]


class Cut(NamedTuple):
    """Symbolic tensors of a model that has the layers, and so the weights, of the one that was cut."""

    inputs: list[Any]
    maps: list[Any]
    """The last feature map of each image. There is none without convolutions."""
    features: Any


def has_convolution(layer: Any) -> bool:
    return any("Conv2D" in type(inner).__name__ for inner in all_layers(layer))


def cut_after_convolutions(model: Any) -> Cut:
    """The first part is all that leads to a convolution, and what then keeps the shape of an image.

    Nobody can look inside a subclass of Layer or Model, so one with a convolution belongs to the first part whole.
    """
    inputs, calls = [keras.Input(tensor.shape[1:], dtype=tensor.dtype) for tensor in model.inputs], list[_Call]()
    features = _inlined(model, calls)(inputs)
    needed: set[int] = set()
    first_part: set[int] = set()
    for index, call in reversed(list(enumerate(calls))):
        is_convolution = isinstance(call.operation, keras.Layer) and has_convolution(call.operation)
        if is_convolution or needed & set(map(id, call.outputs)):
            needed |= call.inputs
            first_part.add(index)
    convolved: dict[int, Any] = {}
    for index, call in enumerate(calls):
        follows = call.inputs <= convolved.keys() and all(len(x.shape) == 4 for x in call.outputs)
        if index in first_part or follows:
            first_part.add(index)
            convolved |= {id(tensor): tensor for tensor in call.outputs}
    used_later = {id(features)}.union(*(call.inputs for index, call in enumerate(calls) if index not in first_part))
    return Cut(inputs, [tensor for key, tensor in convolved.items() if key in used_later], features)


def _inlined(operation: Any, calls: list[_Call]) -> Callable[..., Any]:
    """The operation as a function that opens nested models, and notes each call of what is inside."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        can_open = keywords.get("training") is None  # a fixed mode has to reach the layers inside
        if can_open and type(operation) is keras.Sequential:
            return functools.reduce(lambda x, layer: _inlined(layer, calls)(x), operation.layers, arguments[0])
        if can_open and is_functional(operation):
            return operation._run_through_graph(arguments[0], functools.partial(_inlined, calls=calls))
        if any(x.operation.name == operation.name and x.operation is not operation for x in calls):
            operation.name += f"_{id(operation)}"  # a clone's, which a Keras model refuses beside its original
        outputs = operation(*arguments, **keywords)
        given = {id(x) for x in tf.nest.flatten((arguments, keywords)) if isinstance(x, keras.KerasTensor)}
        calls.append(_Call(operation, given, tf.nest.flatten(outputs)))
        return outputs

    return call
