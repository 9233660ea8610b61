"""Saving an env without pickling it: note its attributes before a reset and what was done since, and play that again.

The replay brings back what attributes don't show, such as a simulator. The attributes from the checkpoint go on top.
"""

import contextlib
import copy
import time
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

from baselines._envs.game_envs import GameEnv
from baselines._envs.global_random import get_global_random_state, set_global_random_state
from baselines._envs.members import has_own_state, kind_of, layers_of
from baselines._envs.old_protocol import OldProtocolEnv
from baselines._envs.restoration import Restoration
from baselines._envs.slips import plain_reset, plain_step
from baselines._envs.snapshot import Checksums, Origin, Snapshot
from baselines._envs.spaces import leaves, map_leaves, pick, stacker
from baselines._storage.state_file import State
from baselines.bench._monitors import give_up_episode, monitors_of, wrappers_of

MAX_ACTIONS = 200_000
"""Bounds the memory, and the time of a replay, where episodes never end."""

EPISODE = "the episode under way in"
"""Begins the name of a loss that a reset makes good."""

_MAX_CHANGES, _MAX_STREAK = 256, 8
_STEPS_PER_VALUE, _BYTES_PER_STEP, _MAX_SPACING = 32, 1000, 5000
"""Short episodes share one start, for as many steps as make the cost of its snapshot negligible."""
_MAX_SECONDS = 30
"""Or until this much time has passed, which keeps the replay of a slow env short."""
_TRIAL_STEPS = 8


@dataclass
class Outcome:
    """Of restoring envs: whether their episodes can go on, and the names of what is not as it was."""

    can_go_on: bool = True
    lost: list[str] = field(default_factory=list)

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(self.can_go_on and other.can_go_on, list(dict.fromkeys(self.lost + other.lost)))


def origin_of(env: gymnasium.Env, checksums: Checksums) -> Origin:
    layers = layers_of(env)
    return Origin(layers, [layer for layer in layers if kind_of(type(layer)) != "harmless"], checksums)


class EpisodeRecord:
    """What one env has been through since a recent true reset. Its owner reports each reset, action and change."""

    def __init__(self, env: gymnasium.Env, origin: Origin | None = None) -> None:
        self._env = env
        self._monitors = monitors_of(env)
        self._counts_lives = [wrapper for wrapper in wrappers_of(env) if hasattr(wrapper, "_keeps_game_at_reset")]
        self._first_seed: int | None = None
        self._start: State | None = None
        self._starts = 0
        self._changes: dict[int, Snapshot | State] = {}
        self._has_simulator = True
        self._last_change = self._streak = 0
        self.actions: list[Any] = []
        self._spacing, self._deadline = 0, 0.0
        self.lost: list[str] = []
        """What the last `set_state` could not restore."""
        give_up_episode(env)
        self.origin = origin or origin_of(env, {})

    def note_reset(self, seed: int | None) -> None:
        """Call it just before the reset."""
        if seed is None and self._start and any(wrapper._keeps_game_at_reset for wrapper in self._counts_lives):
            return  # the same game goes on, and a replay will meet this reset by itself
        if self._start is None:
            self._first_seed = seed
        self._start = {"seed": seed, "generator": _generator_state(self._env), "emulator": _emulator_state(self._env)}
        snapshot = Snapshot(self.origin, "replay")
        self._start |= {"attributes": snapshot, "global_random": get_global_random_state()}
        self._starts += 1
        self._has_simulator = snapshot.has_simulator or self._starts == 1  # a first reset may yet make one
        self._deadline = time.monotonic() + _MAX_SECONDS
        self._spacing = min(_STEPS_PER_VALUE * snapshot.count + snapshot.size // _BYTES_PER_STEP, _MAX_SPACING)
        self._last_change -= len(self.actions)
        self.actions, self._changes = [], {}

    def note_end(self) -> None:
        """Call it in place of `note_reset` when an episode has ended."""
        if len(self.actions) >= self._spacing or time.monotonic() >= self._deadline:
            self.note_reset(None)

    def note_change(self) -> None:
        """Call it after the env was changed from outside. A simulator has to meet that change at the same step."""
        gap, self._last_change = len(self.actions) - self._last_change, len(self.actions)
        self._streak = self._streak + gap if gap <= 1 else 0
        # A method that is called at every step, as for action masks, is taken to be a question. Replays are checked.
        if self._has_simulator and self._streak < _MAX_STREAK and len(self._changes) < _MAX_CHANGES:
            self._changes[len(self.actions)] = Snapshot(self.origin, "replay")
            self._spacing = 0

    def get_state(self, obs: Any) -> State:
        """`obs` is the env's latest observation, against which a replay is checked."""
        start = self._start if len(self.actions) < MAX_ACTIONS else None
        if start and "attributes" in start:
            start = start | {"attributes": _packed(start["attributes"])}
        snapshot = Snapshot(self.origin, "checkpoint")
        return {
            "first_seed": self._first_seed,
            "starts": self._starts,
            "start": start,
            "actions": self._packed_actions(),
            "changes": [[step, _packed(change)] for step, change in self._changes.items()],
            "attributes": snapshot.pack(),
            "has_simulator": snapshot.has_simulator,
            "check": [] if obs is None else self._check(obs),
            "monitors": [wrapper._get_totals() for wrapper in self._monitors],
        }

    def set_state(self, state: State) -> tuple[Any, dict[str, Any]] | None:
        """Gives an observation and a reset's info, or None if the episode can't go on. Attributes are set anyhow."""
        self._first_seed, self._start, self._starts = state["first_seed"], state["start"], state["starts"]
        self.actions, self._changes = self._unpacked_actions(state["actions"]), dict(state.get("changes", ()))
        with contextlib.ExitStack() as muting:
            for monitor in self._monitors:
                muting.enter_context(monitor._muted())
            result = self._restore(state)
        for monitor, totals in zip(self._monitors, state["monitors"], strict=False):
            monitor._set_totals(totals)
        return result

    def _packed_actions(self) -> Any:
        """One array, or for a Tuple or Dict a list with one for each leaf."""
        space = self._env.action_space
        if not isinstance(space, gymnasium.spaces.Tuple | gymnasium.spaces.Dict):
            return np.array(self.actions)
        return [column for _, column in leaves(space, stacker(space)(self.actions))]

    def _unpacked_actions(self, packed: Any) -> list[Any]:
        if isinstance(packed, np.ndarray):
            return list(packed)
        space, columns = self._env.action_space, iter(packed)
        batch = map_leaves(lambda _: next(columns), space)
        return [pick(space, batch, step) for step in range(len(packed[0]))]

    def _restore(self, state: State) -> tuple[Any, dict[str, Any]] | None:
        layers, attributes = self.origin.layers, state.get("attributes")
        is_trusted = attributes is not None and has_own_state(layers[-1])
        start = None if is_trusted and not state["has_simulator"] else self._start
        result: tuple[Any, dict[str, Any]] = None, {}
        if self._starts > (start is not None):  # envs load and draw things at their first reset that later ones keep
            result = self._reset(self._first_seed)
        is_repeated = False
        if start is not None:
            with contextlib.suppress(Exception):  # an env that went another way may refuse an action
                result = self._replay(start)
                is_repeated = _are_equal(self._check(result[0]), state["check"])
        if attributes is None:
            return result if is_repeated else None

        restoration = Restoration(self.origin, attributes)
        self.lost = restoration.lost
        if is_repeated or is_trusted or not (self._starts or restoration.simulators):
            return result
        may_suffice = not (self.lost or restoration.simulators) or any(map(has_own_state, layers))
        if start is not None and may_suffice:
            suffice = self._attributes_suffice(attributes)
            self.lost = Restoration(self.origin, attributes).lost
            if suffice:
                return result
        where = next(iter(restoration.simulators), type(layers[-1]).__name__)
        self.lost = self.lost or [f"{EPISODE} {where}"]
        return None

    def _reset(self, seed: int | None) -> tuple[Any, dict[str, Any]]:
        give_up_episode(self._env)
        result = plain_reset(self._env, seed=seed)
        self.origin.note_start()
        return result

    def _replay(self, start: State) -> tuple[Any, dict[str, Any]]:
        env = self._env
        if "attributes" in start:
            Restoration(self.origin, start["attributes"], is_checked=False)
            set_global_random_state(start["global_random"])
        _set_generator_state(env, start["generator"])
        _set_emulator_state(env, start["emulator"])
        obs, reset_info = self._reset(start["seed"])
        for step, action in enumerate(self.actions):
            if step in self._changes:
                Restoration(self.origin, _packed(self._changes[step]), is_checked=False)
            obs, _, terminated, truncated, _ = plain_step(env.step(copy.deepcopy(action)), env)
            if terminated or truncated:
                obs, reset_info = plain_reset(env)
        return obs, reset_info

    def _attributes_suffice(self, attributes: State) -> bool:
        """Whether they alone decide the next steps, so that it doesn't matter why the replay went another way.

        That happens to envs that share a generator, or that were changed behind the vector env's back.
        """
        actions = self.actions[-_TRIAL_STEPS:] or [self._env.action_space.sample()]
        generators, trials = get_global_random_state(), []
        try:
            for _ in range(2):  # the second begins with whatever the first has left in hidden places
                Restoration(self.origin, attributes, is_checked=False)
                set_global_random_state(generators)
                trials.append([array for action in actions for array in self._try_step(action)])
        except Exception:
            return False
        return _are_equal(*trials)

    def _try_step(self, action: Any) -> list[np.ndarray]:
        if isinstance(game := self._env.unwrapped, GameEnv):  # an earlier move may be against its rules now
            action = game.allowed_actions()
        obs, reward, terminated, truncated, _ = plain_step(self._env.step(copy.deepcopy(action)), self._env)
        seen = [*self._check(obs), np.array(reward)]
        return seen + self._check(plain_reset(self._env)[0]) if terminated or truncated else seen

    def _check(self, obs: Any) -> list[np.ndarray]:
        """The observation, and the return and length so far, which show a difference that it hides."""
        arrays = [np.array(value, leaf.dtype) for leaf, value in leaves(self._env.observation_space, obs)]
        return [*arrays, np.array([(monitor._return, monitor._length) for monitor in self._monitors], float)]


def _are_equal(arrays: list[np.ndarray], others: list[np.ndarray]) -> bool:
    return len(arrays) == len(others) and all(map(np.array_equal, arrays, others))


def _packed(snapshot: Snapshot | State) -> State:
    return snapshot.pack() if isinstance(snapshot, Snapshot) else snapshot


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
