"""The user's cost of an observation, as a function of flat rows in the env's own units."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines import kit
from baselines.kit import tf

Cost = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
"""From observations [row, number], and how much each number has varied, to costs [row]."""
GOAL_WIDTH = 0.5
"""In deviations of each number. Up to about here the cost of a goal is quadratic."""


def function_named(word: str) -> Callable[..., Any]:
    """For the caller's own module:function. No file can choose the option cost_fn."""
    module, _, name = word.partition(":")
    if not (name.isidentifier() and all(map(str.isidentifier, module.split(".")))):
        raise kit.UsageError(f"cost_fn is {word!r}. Write module:function, as in my_costs:upright.")
    try:
        members = {key: x for key, x in vars(importlib.import_module(module)).items() if callable(x)}
    except ImportError as error:
        raise kit.UsageError(f"{word} can't be imported ({error}). Start in its folder, or install it.") from error
    if name not in members:
        raise kit.UsageError(f"There is no function {name!r} in {module}. {kit.suggest(name, members)}")
    return members[name]


def cost_of(spec: kit.EnvSpec, function: Any, goal: Sequence[float | None] | None) -> Cost:
    if function is not None and goal is not None:
        raise kit.UsageError("Both cost_fn and goal are set. Leave one out, or set it to None.")
    if function is None and goal is None:
        raise kit.UsageError(
            "gp_control learns from a cost, not from rewards. Give goal=[...], or cost_fn=module:function. A file "
            "never imports a module, so a resume needs its cost_fn again."
        )
    return _distance_to(goal, spec) if goal is not None else _of_parts(function, spec)


def cost_weights(horizon: int, gamma: float, has_goal: bool) -> np.ndarray:
    """For each step of a rollout. The way to a goal is free, or else a velocity of 0 in it would slow it down."""
    free = horizon // 2 if has_goal else 0
    return np.pad(gamma ** np.arange(horizon - free), (free, 0))


def try_out(cost: Cost, obs: np.ndarray) -> np.ndarray:
    """The costs of `obs`, unless it can't be traced and differentiated."""

    def with_gradient(rows: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(rows)
            costs = cost(rows, tf.ones(rows.shape[1]))
        if costs.shape != rows.shape[:1]:
            raise kit.UsageError(f"cost_fn gave shape {costs.shape} for {len(obs)} observations. Give one for each.")
        if tape.gradient(costs, rows) is None:
            raise kit.UsageError("cost_fn has no gradient. Compute it from the observations, by smooth operations.")
        return costs

    try:
        return kit.compile_function(with_gradient, xla=False)(obs)
    except kit.UsageError:
        raise
    except Exception as error:
        raise kit.UsageError(
            f"cost_fn fails on a batch of observations: {type(error).__name__}: {error} It takes only the "
            "observations. Write it with TensorFlow's operations, not with NumPy or if."
        ) from error


def _distance_to(goal: Sequence[float | None], spec: kit.EnvSpec) -> Cost:
    size, counts = spaces.flatdim(spec.observation_space), np.array([x is not None for x in goal], np.float32)
    if len(goal) != size or not counts.any():
        raise kit.UsageError(
            f"goal is {list(goal)}, and an observation has {size} numbers. Give an entry for each, with None only for "
            "those that don't matter."
        )
    target = np.array([x or 0 for x in goal], np.float32)
    # It grows slowly far away, where a bell shape would have no gradient left.
    return lambda obs, std: tf.math.log1p(
        tf.reduce_sum(counts * tf.square((obs - target) / (GOAL_WIDTH * std)), axis=1)
    )


def _of_parts(function: Callable[[Any], Any], spec: kit.EnvSpec) -> Cost:
    def shaped(obs: tf.Tensor, keys: Any) -> Any:
        if keys is None:
            return tf.reshape(obs, (-1, *spec.observations.shape))
        if isinstance(keys, dict):
            return {key: shaped(obs, part) for key, part in keys.items()}
        if hasattr(keys, "start"):
            return tf.reshape(obs[:, keys.start : keys.end], (obs.shape[0], *keys.shape))
        return tuple(shaped(obs, part) for part in keys)

    return lambda obs, _: tf.cast(function(shaped(obs, spec.keys)), tf.float32)
