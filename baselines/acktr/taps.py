"""What goes into a policy's linear layers, and what comes out of them before any activation."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from baselines import kit
from baselines.kit import keras, tf

# A batch size that no other axis is likely to have. The trial is traced and never run.
TRIAL_ROWS = 97


class Use(NamedTuple):
    """One call of a layer."""

    inputs: tf.Tensor
    outputs: tf.Tensor


def linear_layers(policy: kit.ActorCritic) -> dict[Any, int]:
    """The layers that K-FAC understands, each with the number of positions at which it is applied to a sample."""
    candidates = list(filter(is_linear, kit.all_layers(policy)))
    positions = {}

    def trial(obs: tf.Tensor) -> None:
        with tapped(candidates) as uses:
            policy(obs)
        for layer, calls in uses.items():
            # A custom layer may call it inside a loop or a branch, or on rows that are not the samples.
            if calls and all(out.graph is obs.graph and has_trial_rows(out) for _, out in calls):
                positions[layer] = sum(by_position(layer, out).shape[1] for _, out in calls)

    rows = tf.TensorSpec((TRIAL_ROWS, *policy.obs_spec.shape[1:]), policy.obs_spec.dtype)
    tf.function(trial, autograph=False).get_concrete_function(rows)
    return positions


@contextlib.contextmanager
def tapped(layers: Sequence[Any]) -> Iterator[dict[Any, list[Use]]]:
    """Record the calls of these layers. Afterwards they are as they were."""
    with contextlib.ExitStack() as stack:
        yield {layer: stack.enter_context(tap(layer)) for layer in layers}


def patches(layer: Any, inputs: tf.Tensor) -> tf.Tensor:
    """[sample, position, fan-in]: what the kernel multiplies, in the order of its rows."""
    if not isinstance(layer, keras.layers.Conv2D):
        return by_position(layer, inputs)
    size, strides, rates = ((1, *pair, 1) for pair in (layer.kernel_size, layer.strides, layer.dilation_rate))
    windows = tf.image.extract_patches(channels_last(layer, inputs), size, strides, rates, layer.padding.upper())
    return three_axes(windows)


def by_position(layer: Any, tensor: tf.Tensor) -> tf.Tensor:
    """[sample, position, channel]"""
    return three_axes(channels_last(layer, tensor))


def is_linear(layer: Any) -> bool:
    """A subclass may compute anything, and a kernel that is no variable is made of others."""
    if type(layer) in (keras.layers.Dense, keras.layers.Conv2D):
        return layer.built and getattr(layer, "groups", 1) == 1 and isinstance(layer.kernel, keras.Variable)
    return type(layer) is kit.ChannelBias


def has_trial_rows(tensor: tf.Tensor) -> bool:
    return tensor.shape.is_fully_defined() and tensor.shape[0] == TRIAL_ROWS


@contextlib.contextmanager
def tap(layer: Any) -> Iterator[list[Use]]:
    """Keras has no hooks, so `call` is shadowed, and a fused activation is applied after it."""
    attributes, uses = vars(layer), []
    before = {name: attributes[name] for name in ("call", "activation") if name in attributes}
    linear_call, activation = layer.call, before.get("activation")

    def call(inputs: tf.Tensor, *others: Any, **keywords: Any) -> tf.Tensor:
        uses.append(Use(inputs, linear_call(inputs, *others, **keywords)))
        return uses[-1].outputs if activation is None else activation(uses[-1].outputs)

    attributes.update(call=call, activation=None)
    try:
        yield uses
    finally:
        del attributes["call"], attributes["activation"]
        attributes.update(before)


def channels_last(layer: Any, tensor: tf.Tensor) -> tf.Tensor:
    return tf.transpose(tensor, (0, 2, 3, 1)) if getattr(layer, "data_format", None) == "channels_first" else tensor


def three_axes(tensor: tf.Tensor) -> tf.Tensor:
    rows, *between, channels = tensor.shape
    return tf.reshape(tf.cast(tensor, tf.float32), (rows, math.prod(between), channels))
