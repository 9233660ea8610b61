"""Saving an env without pickling it: note how its episode began and what was done since, and play that again."""

import contextlib
from typing import Any

import gymnasium
import numpy as np

from baselines._envs.monitors import give_up_episode, monitors_of, wrappers_of
from baselines._envs.old_protocol import OldProtocolEnv
from baselines._envs.spaces import leaves
from baselines._storage.state_file import State

MAX_ACTIONS = 200_000
"""Bounds the memory, and the time of a replay, where episodes never end."""


class EpisodeRecord:
    """What one env has been through since its last true reset. Its owner reports each reset and action."""

    def __init__(self, env: gymnasium.Env) -> None:
        self._env = env
        self._monitors = monitors_of(env)
        self._counts_lives = [wrapper for wrapper in wrappers_of(env) if hasattr(wrapper, "_keeps_game_at_reset")]
        self._first_seed: int | None = None
        self._start: State | None = None
        self._starts = 0
        self.actions: list[Any] = []
        give_up_episode(env)

    def note_reset(self, seed: int | None) -> None:
        """Call it just before the reset."""
        if seed is None and self._start and any(wrapper._keeps_game_at_reset for wrapper in self._counts_lives):
            return  # the same game goes on, and a replay will meet this reset by itself
        if self._start is None:
            self._first_seed = seed
        self._start = {"seed": seed, "generator": _generator_state(self._env), "emulator": _emulator_state(self._env)}
        self._starts += 1
        self.actions = []

    def get_state(self, obs: Any) -> State:
        """`obs` is the env's latest observation, against which a replay is checked."""
        return {
            "first_seed": self._first_seed,
            "starts": self._starts,
            "start": self._start if len(self.actions) < MAX_ACTIONS else None,
            "actions": np.array(self.actions),
            "check": self._check(obs),
            "monitors": [wrapper._get_totals() for wrapper in self._monitors],
        }

    def set_state(self, state: State) -> tuple[Any, dict[str, Any]] | None:
        """Replay. Gives the latest observation and reset info, or None if the env didn't do the same again."""
        self._first_seed, self._start, self._starts = state["first_seed"], state["start"], state["starts"]
        self.actions = list(state["actions"])
        with contextlib.ExitStack() as muting:
            for monitor in self._monitors:
                muting.enter_context(monitor._muted())
            result = None if self._start is None else self._replay(self._start)
        for monitor, totals in zip(self._monitors, state["monitors"], strict=False):
            monitor._set_totals(totals)
        if result is None:
            return None
        found = self._check(result[0])
        is_same = len(found) == len(state["check"]) and all(map(np.array_equal, found, state["check"]))
        return result if is_same else None

    def _replay(self, start: State) -> tuple[Any, dict[str, Any]]:
        env = self._env
        if self._starts > 1:
            env.reset(seed=self._first_seed)  # envs load and draw things at their first reset that later ones keep
        _set_generator_state(env, start["generator"])
        _set_emulator_state(env, start["emulator"])
        obs, reset_info = env.reset(seed=start["seed"])
        for action in self.actions:
            obs, _, terminated, truncated, _ = env.step(action.copy())
            if terminated or truncated:
                obs, reset_info = env.reset()
        return obs, reset_info

    def _check(self, obs: Any) -> list[np.ndarray]:
        """The observation, and the return and length so far, which show a difference that it hides."""
        arrays = [np.asarray(value, leaf.dtype) for leaf, value in leaves(self._env.observation_space, obs)]
        return [*arrays, np.array([(monitor._return, monitor._length) for monitor in self._monitors], float)]


def _generator(env: gymnasium.Env) -> Any:
    inner: Any = env.unwrapped
    if isinstance(inner, OldProtocolEnv):
        inner = getattr(inner.old_env, "unwrapped", inner.old_env)
    return getattr(inner, "np_random", None)


def _generator_state(env: gymnasium.Env) -> Any:
    generator = _generator(env)
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.get_state(legacy=False) if isinstance(generator, np.random.RandomState) else None


def _set_generator_state(env: gymnasium.Env, state: Any) -> None:
    generator = _generator(env)
    with contextlib.suppress(TypeError, ValueError):  # another kind of generator, which the check will notice
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = state
        elif isinstance(generator, np.random.RandomState):
            generator.set_state(state)


def _emulator_state(env: gymnasium.Env) -> np.ndarray | None:
    """ALE has a generator of its own, and some games keep part of their memory through a reset."""
    ale = getattr(env.unwrapped, "ale", None)
    if not hasattr(ale, "cloneState"):
        return None
    return np.frombuffer(ale.cloneState(include_rng=True).serialize(), np.uint8)  # type: ignore[union-attr]


def _set_emulator_state(env: gymnasium.Env, state: np.ndarray | None) -> None:
    if state is not None:
        import ale_py

        env.unwrapped.ale.restoreState(ale_py.ALEState(state.tobytes()))  # type: ignore[attr-defined]
