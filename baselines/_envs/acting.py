"""The recurrent state of a policy while it acts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines._errors import UsageError

Actor = Callable[[Any, Any, Sequence[dict[str, Any]]], Any]
"""Actions for observations, whether each starts an episode, and their infos as `with_masks` gives them."""
PREVIOUS_REWARD = "previous_reward"
"""Whoever steps an env for an `Actor` puts into each info the reward that came with it, under this key."""


class Remembering:
    """Makes a function of inputs alone out of one that takes and returns a state."""

    def __init__(self, step: Callable[[np.ndarray, np.ndarray], Any], state: np.ndarray) -> None:
        self._step, self.state = step, state

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        outputs, self.state = self._step(inputs, self.state)
        return outputs

    def forget(self, starts: Any) -> None:
        self.state = cleared(self.state, starts)


def cleared(state: np.ndarray, starts: Any) -> np.ndarray:
    return np.where(np.reshape(starts, (-1, 1)), np.float32(0), state)


def takes_reward(policy: Any) -> bool:
    """Whether the last column of its state is for the previous reward, which whoever steps the env fills in."""
    return getattr(policy, "takes_reward", False)


def with_reward(state: np.ndarray, reward: Any) -> np.ndarray:
    """A copy of such a state. Rows of zeros start an episode, and get no reward."""
    goes_on = state.any(axis=1)
    if not goes_on.any():
        return state
    if reward is None:
        raise UsageError(
            "This model was trained with previous_reward. After an episode's first step, pass reward=, the reward "
            "that came with the observation."
        )
    try:
        rewards = np.where(goes_on, np.asarray(reward, np.float32).reshape(len(state)), np.float32(0))
    except (TypeError, ValueError):
        raise UsageError(f"Got the reward {reward!r:.60} for {len(state)} observation(s). Pass one for each.") from None
    if not np.isfinite(rewards).all():
        raise UsageError(f"The reward holds {rewards[~np.isfinite(rewards)][0]}. Pass finite numbers.")
    return np.column_stack([state[:, :-1], rewards])


def given_state(state: Any, done: Any, rows: int, width: int) -> np.ndarray:
    """A caller's state for a batch of `rows`, cleared where `done`. None or zeros fit any batch."""
    if state is None or not np.any(state):
        return np.zeros((rows, width), np.float32)
    state = np.atleast_2d(np.asarray(state, np.float32))
    if state.shape != (rows, width):
        raise UsageError(
            f"The state has shape {state.shape}, and {rows} observation(s) need {(rows, width)}. Pass the state "
            "that the previous call returned, or None to start afresh."
        )
    if done is not None and np.size(done) not in (1, rows):
        raise UsageError(f"Got {np.size(done)} done flags for {rows} observation(s). Pass one for each.")
    return state if done is None else cleared(state, done)
