"""Putting further layers around the dense layers of a Keras model, whoever made it."""

import functools
from collections.abc import Callable
from typing import Any

from baselines._tensor.backend import keras
from baselines._tensor.copying import is_functional

Insertion = Callable[[Any], Any]
"""Makes new layers, and applies them to a symbolic tensor."""


def around_dense_layers(model: Any, before: Insertion | None = None, after: Insertion | None = None) -> Any:
    """A model with the same layers and those in between. It can't look inside a subclass of Layer or Model.

    Where it finds no dense layer, `after` follows the whole model.
    """
    found = []

    def call(layer: Any, *inputs: Any, **keywords: Any) -> Any:
        if type(layer) is keras.Sequential:
            return functools.reduce(lambda x, inner: call(inner, x), layer.layers, *inputs)
        if is_functional(layer):
            layer = rewired(layer)
        elif isinstance(layer, keras.layers.Dense):
            found.append(layer)
            outputs = layer(before(*inputs) if before else inputs[0], **keywords)
            return after(outputs) if after else outputs
        return layer(*inputs, **keywords)

    def rewired(functional: Any) -> Any:
        return keras.models.clone_model(functional, clone_function=lambda layer: layer, call_function=call)

    changed = rewired(model)
    return changed if found or after is None else keras.Model(changed.input, after(changed.output))
