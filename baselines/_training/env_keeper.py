"""Saving and restoring a vector env: its envs, our wrappers around them, and the user's own classes."""

import zlib
from typing import Any

from baselines import logger
from baselines._envs.global_random import keeping_global_random_state
from baselines._envs.members import has_own_state, is_ours, layers_of
from baselines._envs.restoration import Restoration
from baselines._envs.snapshot import Origin, Snapshot
from baselines._storage.state_file import State
from baselines.common.vec_env import DummyVecEnv, VecEnv, VecEnvObservationWrapper, VecEnvWrapper
from baselines.common.vec_env._base import _reset
from baselines.common.vec_env._episode_record import EPISODE, Outcome
from baselines.common.vec_env.vec_env import _layers


class EnvKeeper:
    def __init__(self, venv: VecEnv) -> None:
        self._venv, self._inner = venv, venv.unwrapped
        layers = list(_layers(venv))
        self._wrappers = [layer for layer in layers if isinstance(layer, VecEnvWrapper)]
        for name in ("vector_env", "original"):  # what our adapters hold
            layers += layers_of(vars(self._inner)[name]) if name in vars(self._inner) else []
        self._foreign = [layer for layer in layers if not is_ours(type(layer))]
        if isinstance(self._inner, DummyVecEnv):
            layers += [layer for env in self._inner.envs for layer in layers_of(env)]
        self._origin = Origin(layers, self._foreign, {}) if self._foreign else None

    def record(self) -> None:
        """From the next reset on, keep what `get_state` needs."""
        self._inner._record_episodes()

    def start(self, seed: int | None) -> Any:
        """Begin new episodes, and return their observations."""
        self.record()
        obs = _reset(self._venv, seed)
        if self._origin is not None:
            self._origin.note_start()
        return obs

    def get_state(self) -> State:
        ours = [wrapper for wrapper in self._wrappers if is_ours(type(wrapper).get_state)]
        state: State = {
            "envs": self._inner._get_env_states(),
            "wrappers": [[type(wrapper).__name__, own] for wrapper in ours if (own := wrapper.get_state())],
            "attributes": None,
        }
        if self._origin is not None:
            self._origin.checksums.clear()
            state["attributes"] = Snapshot(self._origin, "checkpoint").pack()
        return state

    def set_state(self, state: State) -> Outcome:
        """If the episodes can't go on, the env needs `start`."""
        if self._foreign:  # they may only make their arrays at a reset
            self.start(None)
        self.record()
        has_attributes = self._origin is not None and state.get("attributes") is not None
        outcome = Outcome(has_attributes) if state["envs"] is None else self._inner._set_env_states(state["envs"])
        if self._origin is not None and has_attributes:
            self._origin.checksums.clear()
            restoration = Restoration(self._origin, state["attributes"])
            lost = restoration.lost + restoration.simulators  # nothing replays these
            outcome += Outcome(state["envs"] is not None or not lost, lost)
        elif "attributes" not in state:
            outcome.lost += [f"any state of {type(wrapper).__name__}" for wrapper in self._silent_wrappers()]
        saved = list(state["wrappers"])
        for wrapper in self._wrappers:  # by name, so that one may come or go, such as the video recorder
            own = next((entry for entry in saved if entry[0] == type(wrapper).__name__), None)
            if own is not None and not (has_attributes and has_own_state(wrapper)):
                wrapper.set_state(own[1])
                saved = [entry for entry in saved if entry is not own]
        return outcome

    def _silent_wrappers(self) -> list[VecEnvWrapper]:
        """Those of which a checkpoint without attributes holds nothing."""
        users = [wrapper for wrapper in self._wrappers if not is_ours(type(wrapper))]
        silent = [wrapper for wrapper in users if type(wrapper).get_state is VecEnvWrapper.get_state]
        return [wrapper for wrapper in silent if not isinstance(wrapper, VecEnvObservationWrapper)]


class EvaluationEnvKeeper(EnvKeeper):
    """For an env that is reset before each use, so that only what lasts between episodes can be lost."""

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv)
        self.record()
        state = super().get_state()
        parts = filter(None, [state["attributes"], *(env["attributes"] for env in state["envs"] or ())])
        self._as_made = zlib.crc32(b"".join(array.tobytes() for part in parts for array in part.values()))

    def get_state(self) -> State:
        return super().get_state() | {"as_made": self._as_made}

    def resume(self, state: State | None) -> list[str]:
        """Names what is lost. A resume may evaluate on another env, which mustn't get the attributes of the first."""
        if state and state["as_made"] != self._as_made:
            logger.info("The evaluation env differs from the earlier one, so it starts anew.")
            return []
        with keeping_global_random_state():
            lost = self.set_state(state).lost if state else []
        return [f"{name} in the evaluation env" for name in lost if not name.startswith(EPISODE)]
