"""From raw observations to actions, for any model: normalisation, recurrent state and action masks."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError

Actor = Callable[[Any, Any, Sequence[dict[str, Any]]], Any]
"""Actions for observations, whether each starts an episode, and their infos as `with_masks` gives them."""


@dataclass(frozen=True)
class Acting:
    interface: EnvSpec
    forward: Callable[..., Any]
    """From inputs to outputs, such as logits. If there is a state, from inputs and a state to both again."""
    choose: Callable[[np.ndarray], np.ndarray]
    """From outputs, which are minus infinity where a mask forbids them, to samples."""
    state_width: int = 0
    remember: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    """Where the state holds the last action: from the part that `forward` gives and the samples to all of it."""
    has_env_units: bool = False
    """Whether `choose` gives Box actions in the env's units, rather than samples."""

    def predict(self, obs: Any, state: Any = None, done: Any = None, action_mask: Any = None) -> tuple[Any, Any]:
        inputs, is_single = self.interface.inputs_from_raw(obs)
        if self.state_width:
            outputs, state = self.forward(inputs, given_state(state, done, len(inputs), self.state_width))
        else:
            outputs, state = self.forward(inputs), None
        if action_mask is None and self.interface.masks_actions:
            action_mask = self.interface.masks_in(obs)
        if action_mask is not None:
            outputs = np.where(self.interface.actions.allowed(action_mask, len(inputs)), outputs, -np.inf)
        elif self.interface.masks_actions:
            warnings.warn('This model was trained with masks. Pass action_mask=info["action_mask"].', stacklevel=3)
        samples = self.choose(outputs)
        coder = self.interface.actions
        actions = coder.fitted(samples) if self.has_env_units else coder.to_env(samples)
        return actions[0] if is_single else actions, self.remember(state, samples) if self.remember else state

    def actor(self) -> Actor:
        """It keeps the state by itself, and takes masks from the infos if the model was trained with them."""
        state = None

        def act(obs: Any, starts: Any, infos: Sequence[dict[str, Any]]) -> Any:
            nonlocal state
            masks = self.interface.actions.allowed_in(infos) if self.interface.masks_actions else None
            actions, state = self.predict(obs, state, starts, masks)
            return actions

        return act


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
