"""`predict` as one TensorFlow function: the counterpart of `Normalizer`, `ObservationEncoder` and `ActionCoder`."""

import functools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._envs.coding import ObservationEncoder
from baselines._envs.normalizer import Normalizer
from baselines._envs.spaces import leaves, map_leaves
from baselines._export.signature import ACTION, MASK, NEXT_STATE, STATE, Arrays, Signature, choice_sizes
from baselines._tensor.backend import tf
from baselines._tensor.tensor_acting import TensorActing


def policy_function(acting: TensorActing, signature: Signature) -> Any:
    """A `tf.function` from the signature's inputs, in their order, to its outputs by name."""
    interface, normalizer = signature.interface, signature.normalizer

    def policy(*tensors: tf.Tensor) -> Arrays:
        given = {port.name: tensor for port, tensor in zip(signature.inputs, tensors, strict=True)}
        obs, results = signature.observation_in(given), {}
        if interface.dict_space:
            parts = [part for part in leaves(interface.dict_space, obs) if spaces.flatdim(part[0])]
            dtype = np.result_type(np.float32, *(leaf.dtype for leaf, _ in parts))
            obs = tf.concat([_as_rows(leaf, values, dtype) for leaf, values in parts], axis=1)
        if normalizer is not None:
            obs = map_leaves(
                functools.partial(_normalized, normalizer), signature.training_space, obs, normalizer.ob_rms
            )
        inputs = _encoded(interface.observations, obs)
        if acting.state_width:
            outputs, results[NEXT_STATE] = acting.forward(inputs, given[STATE])
        else:
            outputs = acting.forward(inputs)
        if MASK in given:
            outputs = tf.where(given[MASK], outputs, -np.inf)
        if acting.remember:
            results[NEXT_STATE] = acting.remember(results[NEXT_STATE], tf.argmax(outputs, axis=1))
        return {ACTION: _actions(acting, interface.action_space, outputs), **results}

    specs = [tf.TensorSpec((None, *port.shape), port.dtype, port.name) for port in signature.inputs]
    return tf.function(policy, input_signature=specs, autograph=False)


def _normalized(normalizer: Normalizer, _: Any, values: tf.Tensor, rms: Any) -> tf.Tensor:
    if rms is None:
        return values
    # In 64 bits, as in training: 32 would lose a small deviation from a large mean.
    standard = (tf.cast(values, tf.float64) - rms.mean) / normalizer._deviation(rms)
    return tf.clip_by_value(tf.cast(standard, tf.float32), -normalizer.clipob, normalizer.clipob)


def _encoded(encoder: ObservationEncoder, obs: Any) -> tf.Tensor:
    if encoder.is_empty:
        return tf.ones((tf.shape(leaves(encoder.space, obs)[0][1])[0], 1))
    if isinstance(encoder.space, spaces.Box):
        return tf.reshape(tf.cast(obs, encoder.dtype), (-1, *encoder.shape))
    parts = leaves(encoder.space, obs)
    return tf.concat([_as_rows(*parts[index]) for index in encoder._order], axis=1)


def _as_rows(space: Any, values: tf.Tensor, dtype: Any = np.float32) -> tf.Tensor:
    flat = tf.reshape(values, (-1, math.prod(space.shape)))
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return tf.cast(flat, dtype)
    sizes = choice_sizes(space)
    entries = np.repeat(np.arange(len(sizes)), sizes)
    meanings = np.concatenate([np.arange(size) for size in sizes]) + np.ravel(space.start).astype(np.int64)[entries]
    return tf.cast(tf.equal(tf.gather(tf.cast(flat, tf.int64), entries, axis=1), meanings), dtype)


def _actions(acting: TensorActing, space: Any, outputs: tf.Tensor) -> tf.Tensor:
    shape = (-1, *space.shape)
    if isinstance(space, spaces.Box):
        actions = tf.cast(tf.reshape(acting.box_action(outputs), shape), space.dtype)
        return tf.minimum(tf.maximum(actions, space.low), space.high)
    if isinstance(space, spaces.MultiBinary):
        return tf.cast(tf.reshape(outputs > 0, shape), space.dtype)
    choices = tf.stack([tf.argmax(part, axis=1) for part in tf.split(outputs, choice_sizes(space), axis=1)], axis=1)
    return tf.cast(tf.reshape(choices, shape) + np.asarray(space.start, np.int64), space.dtype)
