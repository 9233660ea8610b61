"""`predict` as one TensorFlow function: the counterpart of `Normalizer`, `ObservationEncoder` and `ActionCoder`."""

import functools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._envs.coding import CompositeCoder, ObservationEncoder
from baselines._envs.normalizer import Normalizer
from baselines._envs.spaces import leaves, map_leaves
from baselines._export.signature import MASK, NEXT_STATE, REWARD, STATE, Arrays, Signature, choice_sizes
from baselines._tensor.backend import tf
from baselines.kit import Policy


def policy_function(policy: Policy, signature: Signature) -> Any:
    """A `tf.function` from the signature's inputs, in their order, to its outputs by name."""
    spec, normalizer = signature.spec, signature.normalizer

    def act(*tensors: tf.Tensor) -> Arrays:
        given = {port.name: tensor for port, tensor in zip(signature.inputs, tensors, strict=True)}
        obs = signature.observation_in(given)
        if spec.dict_space:
            parts = [part for part in leaves(spec.dict_space, obs) if spaces.flatdim(part[0])]
            dtype = np.result_type(np.float32, *(leaf.dtype for leaf, _ in parts))
            obs = tf.concat([_as_rows(leaf, values, dtype) for leaf, values in parts], axis=1)
        if normalizer is not None:
            obs = map_leaves(
                functools.partial(_normalized, normalizer), signature.training_space, obs, normalizer.ob_rms
            )
        inputs = _encoded(spec.observations, obs)
        outputs, state = policy.forward(inputs, state_in(given)) if STATE in given else (policy.forward(inputs), None)
        samples = policy.mode(tf.where(given[MASK], outputs, -np.inf) if MASK in given else outputs)
        results = {} if state is None else {NEXT_STATE: policy.remember(state, samples)}
        return signature.named_actions(env_actions(policy.actions, spec.action_space, samples)) | results

    specs = [tf.TensorSpec((None, *port.shape), port.dtype, port.name) for port in signature.inputs]
    return tf.function(act, input_signature=specs, autograph=False)


def state_in(inputs: Arrays) -> tf.Tensor:
    """The state that the policy takes: `with_reward`, for tensors."""
    state = tf.convert_to_tensor(inputs[STATE])
    if REWARD not in inputs:
        return state
    goes_on = tf.reduce_max(tf.abs(state), axis=1) > 0
    return tf.concat([state[:, :-1], tf.where(goes_on, inputs[REWARD], 0.0)[:, None]], axis=1)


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


def env_actions(coder: Any, space: Any, samples: tf.Tensor) -> Any:
    """`coder.to_env`, for tensors."""
    if isinstance(coder, CompositeCoder):
        parts = zip(coder.parts, tf.split(samples, coder.sizes, axis=1), strict=True)
        actions = (env_actions(part, part.space, own) for part, own in parts)
        return map_leaves(lambda _: next(actions), space)
    shape = (-1, *space.shape)
    if isinstance(space, spaces.Box):
        centre, radius = (tf.constant(x, tf.float32) for x in (coder.centre, coder.radius))
        actions = tf.cast(tf.reshape(centre + radius * samples, shape), space.dtype)
        return tf.minimum(tf.maximum(actions, space.low), space.high)
    start = np.asarray(getattr(space, "start", 0), np.int64)
    return tf.cast(tf.reshape(tf.cast(samples, tf.int64), shape) + start, space.dtype)
