"""A model's deterministic acting as functions of tensors, from which export builds its graph."""

from collections.abc import Callable
from typing import Any, NamedTuple

from baselines._envs.coding import ActionCoder
from baselines._envs.unit_actions import UnitActions
from baselines._tensor.backend import tf


class TensorActing(NamedTuple):
    """The counterpart of `Acting`. Unless the actions are a Box, the outputs are scores, and the highest wins."""

    forward: Callable[..., Any]
    """From encoded observations to outputs. If there is a state, from those and a state to both again."""
    box_action: Callable[[tf.Tensor], tf.Tensor]
    """From outputs to flat Box actions in the env's units, which need not be clipped."""
    state_width: int = 0
    remember: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] | None = None
    """As in `Acting`, for Discrete actions."""


def stretched(unit: UnitActions | ActionCoder, actions: tf.Tensor) -> tf.Tensor:
    """From actions between -1 and 1 to the env's units."""
    return tf.constant(unit.centre, tf.float32) + tf.constant(unit.radius, tf.float32) * actions
