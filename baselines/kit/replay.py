"""Transitions from several envs, and batches of them with n-step returns."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines._entrance.spec import EnvSpec
from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._replay.planes import PlanePool, new_bytes_per_step
from baselines._replay.priorities import Priorities
from baselines._replay.scales import Scales
from baselines._replay.table import Column, Table
from baselines._storage.state_file import State

_ROWS_AT_ONCE = 1024
_RECENT_STEPS = 50_000
_STORED_NAMES = {"obs": "inputs", "next_obs": "next_inputs", "next_mask": "next_allowed"}
_OWN_NAMES = {stored: own for own, stored in _STORED_NAMES.items()}


class ObsLayout(NamedTuple):
    """The form of an encoded observation. With `images`, it is a flat row that starts with those."""

    shape: tuple[int, ...]
    dtype: Any
    images: Sequence[tuple[int, ...]] = ()

    @classmethod
    def of(cls, spec: EnvSpec) -> "ObsLayout":
        return cls(spec.observations.shape, spec.observations.dtype, spec.observations.images)

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3 and self.dtype == np.uint8

    @property
    def image_shapes(self) -> Sequence[tuple[int, ...]]:
        return [self.shape] if self.is_image else self.images

    @property
    def rest(self) -> Column:
        """The part that is no image."""
        pixels = sum(map(math.prod, self.image_shapes))
        return Column((math.prod(self.shape) - pixels,) if pixels else self.shape, self.dtype)


class Transitions(NamedTuple):
    """A batch from a replay. A target is `returns + discounts * value(next_obs)`."""

    obs: Any
    actions: Any
    returns: Any
    discounts: Any
    next_obs: Any
    next_mask: Any = None
    """The actions that are allowed at `next_obs`, if masks are on."""


class Replay:
    """The last `capacity` transitions, in equal shares for the envs. Slot s + num_envs follows slot s in its env.

    `extras` are further columns of `table`. With `alpha`, each transition has a priority. With `scales`, it takes raw
    obs and rewards, and gives normalised ones.
    """

    demonstrations: "Replay | None" = None
    """With the option expert_path, the replay of those. Their slots are not in `table`."""

    def __init__(
        self,
        capacity: int,
        num_envs: int,
        obs: ObsLayout,
        actions: Column,
        extras: Mapping[str, Column] | None = None,
        alpha: float | None = None,
        scales: Scales | None = None,
    ) -> None:
        self.num_envs, self._layout, self._scales = num_envs, obs, scales
        self.transition_bytes = 2 * Column(obs.shape, obs.dtype).row_bytes + actions.row_bytes
        """In a batch."""
        self._pools = [PlanePool(shape, num_envs) for shape in obs.image_shapes]
        self._pixel_ends = list(itertools.accumulate(map(math.prod, obs.image_shapes), initial=0))
        columns = _columns(obs, actions, extras)
        for side, (index, pool) in itertools.product(("obs", "next_obs"), enumerate(self._pools)):
            columns[f"{side}.{index}"] = Column((pool.channels,), np.int32)
        self.table = Table(max(capacity // num_envs, 1) * num_envs, columns)
        self.priorities: Any = None if alpha is None else Priorities(self.table.capacity, alpha)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def nbytes(self) -> int:
        return self.table.nbytes + sum(pool.nbytes for pool in self._pools)

    @staticmethod
    def bytes_per_step(obs: ObsLayout, actions: Column, extras: Mapping[str, Column] | None = None) -> int:
        """An estimate, which takes images to be single frames or stacks of them."""
        columns = _columns(obs, actions, extras).values()
        return sum(column.row_bytes for column in columns) + sum(map(new_bytes_per_step, obs.image_shapes))

    def add(self, **step: Any) -> None:
        """One step of each env: obs, actions, rewards, next_obs, is_terminal, is_last, and the extras.

        `next_obs` at an episode's end is its true last one. `is_last` marks any end, and `is_terminal` one after
        which there is no value.
        """
        table, replaced = self.table, []
        if self._pools:
            if len(table) == table.capacity:
                slots = (table.added + np.arange(self.num_envs)) % table.capacity
                sides = itertools.product(enumerate(self._pools), ("obs", "next_obs"))
                replaced = [(pool, table[f"{side}.{index}"][slots]) for (index, pool), side in sides]
            step |= self._split("obs", step["obs"]) | self._split("next_obs", step["next_obs"])
        table.add(self.num_envs, step)
        for pool, ids in replaced:
            pool.release(ids)
        if self.priorities is not None:
            self.priorities.add(table.newest_slots(self.num_envs))

    def extend(self, steps: Iterable[dict[str, Any]]) -> None:
        """`add` for each of the steps that a `Collector` gives."""
        for step in steps:
            self.add(**step)

    def add_stretch(self, steps: Mapping[str, Any]) -> None:
        """`add` for consecutive steps of a replay's only env, with a row for each. They must fit in it together."""
        count = len(steps["rewards"])
        if self._pools or type(self).add is not Replay.add:
            self.extend({name: column[row : row + 1] for name, column in steps.items()} for row in range(count))
            return
        self.table.add(count, steps)
        if self.priorities is not None:
            self.priorities.add(self.table.newest_slots(count))

    def begin(self, obs: Any = None) -> None:
        """Note that the envs were reset, perhaps in mid-episode, so that no return runs across the break."""
        self.table["is_last"][self.table.newest_slots(min(self.num_envs, len(self)))] = True

    def uniform_slots(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return (rng.random(shape) * len(self.table)).astype(np.intp)  # several times quicker than rng.integers

    def sample(
        self, rng: np.random.Generator, shape: tuple[int, ...], gamma: float, n_step: int | None = 1
    ) -> Transitions:
        """Uniformly drawn transitions. `shape` is (batch size,), or (batches, batch size) for a stack.

        An `n_step` of None is the `suitable_n_step`.
        """
        return self.transitions(self.uniform_slots(rng, shape), gamma, n_step or self.suitable_n_step())

    def suitable_n_step(self) -> int:
        """3 while most recent episodes terminate, and otherwise 1.

        Longer returns carry the news of a fall or a goal back sooner. Elsewhere they only add older policies' mistakes.
        """
        recent = min(_RECENT_STEPS, self.table.added // 2)  # the warm-up's many short episodes would outvote later ones
        terminal, ended = (self.table.count_among_newest(name, recent) for name in ("is_terminal", "is_last"))
        return 3 if 2 * terminal > ended else 1

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], beta: float = 1) -> tuple[np.ndarray, Any]:
        """Slots for `transitions`, and their importance weights if there are priorities, or else None."""
        if self.priorities is None:
            return self.uniform_slots(rng, shape), None
        return self.priorities.draw(rng.random(shape), beta)

    def transitions(self, slots: np.ndarray, gamma: float, n_step: int = 1) -> Transitions:
        returns, discounts, last_slots = self.returns(slots, gamma, n_step)
        actions = self.table["actions"].take(slots, axis=0)
        masks = self.table["next_mask"][last_slots] if "next_mask" in self.table.columns else None
        return Transitions(self.obs(slots), actions, returns, discounts, self.obs(last_slots, "next_obs"), masks)

    def returns(self, slots: np.ndarray, gamma: float, n_step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns, the discounts of the values that follow them, and the slots of their last rewards.

        Each has `n_step` rewards, or fewer where the episode or what is stored of it ends.
        """
        table = self.table
        if n_step == 1:
            discounts = np.array([gamma, 0], np.float32).take(table["is_terminal"].take(slots).view(np.uint8))
            return self.rewards(slots), discounts, slots
        last_slots, counts = self.window_ends(slots, n_step)
        weights = np.where(np.arange(n_step) < counts[..., None], gamma ** np.arange(n_step), 0)
        returns = (self.rewards(self.following(slots, n_step)) * weights).sum(-1).astype(np.float32)
        return returns, (gamma**counts).astype(np.float32) * ~table["is_terminal"].take(last_slots), last_slots

    def rewards(self, slots: np.ndarray) -> np.ndarray:
        rewards = self.table["rewards"].take(slots)
        return rewards if self._scales is None else rewards * self._scales.reward_factor

    def following(self, slots: np.ndarray, length: int) -> np.ndarray:
        """[..., length]: each slot and those of its env's next steps, whether or not they are stored yet."""
        return (slots[..., None] + self.num_envs * np.arange(length)) % self.table.capacity

    def window_ends(self, slots: np.ndarray, n_step: int) -> tuple[np.ndarray, np.ndarray]:
        """The last slot of the n-step window that starts at each slot, and the window's length."""
        is_last = self.table["is_last"][self.following(slots, n_step)]
        is_last[..., -1] = True
        later = np.minimum(is_last.argmax(-1), self.table.rows_after(slots) // self.num_envs)
        return (slots + self.num_envs * later) % self.table.capacity, later + 1

    def obs(self, slots: np.ndarray, side: str = "obs") -> np.ndarray:
        """What `add` got as `obs`, or as `next_obs`."""
        obs = self._stored_obs(slots, side)
        return obs if self._scales is None else self._scales.standardize(obs)

    def _stored_obs(self, slots: np.ndarray, side: str) -> np.ndarray:
        rest = self.table[side].take(slots, axis=0)
        if not self._pools:
            return rest
        images = [pool.images(self.table[f"{side}.{index}"][slots]) for index, pool in enumerate(self._pools)]
        if self._layout.is_image:
            return images[0]
        return np.concatenate([*(image.reshape(*slots.shape, -1) for image in images), rest], axis=-1)

    def get_state(self) -> State:
        return {
            "table": _renamed(self.table.get_state(), _STORED_NAMES),
            "planes": [pool.get_state() for pool in self._pools],
            "priorities": self.priorities and self.priorities.get_state(),
            "is_raw": self._scales is not None,
            "num_envs": self.num_envs,
        }

    def set_state(self, state: State) -> None:
        """It takes over the large arrays, so the state mustn't be used again."""
        self.table.set_state(_renamed(state["table"], _OWN_NAMES))
        for pool, saved in zip(self._pools, state["planes"], strict=True):
            pool.set_state(saved)
        if self.priorities is not None:
            self.priorities.set_state(state["priorities"])
        if self._scales is not None and not state.get("is_raw"):  # checkpoints of version 1 hold normalised steps
            self._undo_scales(self._scales)

    def take_over(self, states: Sequence[State], communicator: Communicator) -> int:
        """Start with the newest steps of other replays, of any size and number of envs, and give how many fit.

        All ranks call it, and get equally many for each env. The steps start with equal priorities.
        """
        tables = [_renamed(state["table"], _OWN_NAMES) for state in states]
        are_raw = any(state.get("is_raw") for state in states)
        if any(x["columns"].keys() != self.table.columns.keys() for x in tables) or (are_raw and not self._scales):
            raise UsageError(
                "That run's replay keeps its steps in another form, because its action masks, its normaliser or "
                "its use of hindsight differ. Set those as they were, or leave out load_replay."
            )
        sizes = [len(table["columns"]["rewards"]) for table in tables]
        length = min(communicator.gather(min(sum(sizes), self.table.capacity) // self.num_envs))
        streams = [
            first + (table["added"] + np.arange(env, size, state["num_envs"])) % max(size, 1)
            for first, size, table, state in zip(np.cumsum([0, *sizes]), sizes, tables, states, strict=False)
            for env in range(state["num_envs"])
        ]
        rows, ends = _dealt(streams, length, self.num_envs)
        for name, column in self.table.columns.items():
            column[: len(rows)] = np.concatenate([table["columns"][name] for table in tables])[rows]
        self.table["is_last"][: len(rows)] |= ends
        self.table.added = len(rows)
        sources = np.searchsorted(np.cumsum(sizes), rows, side="right")
        for index, pool in enumerate(self._pools):
            ids = [self.table[f"{side}.{index}"][: len(rows)] for side in ("obs", "next_obs")]
            pool.take_over([state["planes"][index] for state in states], sources, ids)
        if self.priorities is not None and len(rows):
            self.priorities.add(np.arange(len(rows)))
        if self._scales is not None and not are_raw:
            self._undo_scales(self._scales)
        self._follow_take_over(states, sources, rows - np.cumsum([0, *sizes])[sources])
        return len(rows)

    def _follow_take_over(self, states: Sequence[State], sources: np.ndarray, slots: np.ndarray) -> None:
        """For what a subclass keeps besides the table, whose row n came from `slots[n]` of `states[sources[n]]`."""

    def _undo_scales(self, scales: Scales) -> None:
        self.table["rewards"][: len(self)] /= scales.reward_factor
        pixels = self._pixel_ends[-1]
        for side, start in itertools.product(("obs", "next_obs"), range(0, len(self), _ROWS_AT_ONCE)):
            slots = np.arange(start, min(start + _ROWS_AT_ONCE, len(self)))
            raw = scales.undo(self._stored_obs(slots, side))
            self.table[side][slots] = raw.reshape(len(slots), -1)[:, pixels:] if pixels else raw

    def _split(self, side: str, obs: np.ndarray) -> dict[str, Any]:
        rows, ends = obs.reshape(self.num_envs, -1), self._pixel_ends
        parts: dict[str, Any] = {side: rows[:, ends[-1] :]}
        for index, (pool, shape) in enumerate(zip(self._pools, self._layout.image_shapes, strict=True)):
            images = rows[:, ends[index] : ends[index + 1]].astype(np.uint8, copy=False).reshape(-1, *shape)
            parts[f"{side}.{index}"] = [pool.hold(env, image) for env, image in enumerate(images)]
        return parts


def _columns(obs: ObsLayout, actions: Column, extras: Mapping[str, Column] | None) -> dict[str, Column]:
    return {
        "obs": obs.rest,
        "next_obs": obs.rest,
        "actions": actions,
        "rewards": Column(),
        "is_terminal": Column((), bool),
        "is_last": Column((), bool),
        **(extras or {}),
    }


def _dealt(streams: Sequence[np.ndarray], length: int, num_envs: int) -> tuple[np.ndarray, np.ndarray]:
    """The streams' newest rows as `length` steps of `num_envs` envs, and whether each is the last of a stretch."""
    rows, ages = np.concatenate(streams), np.concatenate([np.arange(len(stream))[::-1] for stream in streams])
    kept = np.sort(np.argsort(ages, kind="stable")[: length * num_envs]).reshape(num_envs, length).T
    ends = ages[kept] == 0
    ends[-1:] = True
    return rows[kept].ravel(), ends.ravel()


def _renamed(table: State, names: dict[str, str]) -> State:
    """The columns of an observation's images have its name and a number."""
    parts = ((name.partition("."), rows) for name, rows in table["columns"].items())
    return table | {"columns": {names.get(stem, stem) + dot + number: rows for (stem, dot, number), rows in parts}}
