"""The .npz layout of Stable-Baselines 2: `obs`, `actions`, `rewards` and `episode_starts`, with a row for each step."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from baselines._demos import own_layout
from baselines._demos.demonstrations import Demonstrations, arrays_in, rows_of
from baselines._demos.episodes import as_columns, length_of
from baselines._demos.sizes import ADVICE, Declared
from baselines._errors import UsageError
from baselines._memory import check_memory

NAMES = ("obs", "actions", "rewards", "episode_starts", "episode_returns", "terminals")
_ROUND_LENGTH = 50


def declared(arrays: Mapping[str, np.ndarray]) -> Declared:
    return own_layout.declared({"observations" if name == "obs" else name: array for name, array in arrays.items()})


def from_arrays(arrays: Mapping[str, Any], source: str) -> Demonstrations:
    if missing := [name for name in ("actions", "episode_starts") if name not in arrays]:
        raise UsageError(
            f"{source} has no {missing[0]}. Give obs, actions and episode_starts with a row for each step, or obs and "
            "acs with an entry for each episode."
        )
    if length_of(arrays["obs"]) and isinstance(arrays["obs"][0], str | bytes):
        raise UsageError(
            f"obs in {source} holds file names, as Stable-Baselines 2 writes for images, and demonstrations never "
            "open other files. Read the images as RGB, and save them as obs in one array of uint8."
        )
    starts = np.ravel(as_columns(arrays["episode_starts"], f"episode_starts in {source}"))
    steps = length_of(arrays["actions"])
    if len(starts) != steps or not np.isin(starts, (0, 1)).all() or not starts[:1].all():
        raise UsageError(
            f"episode_starts in {source} doesn't mark the episodes of its {steps} actions. Give a boolean for each "
            "step, which is true for the first step and for each one after an episode's end."
        )
    columns = {name: arrays[name] for name in ("actions", "rewards", "terminals") if name in arrays}
    # With timeouts, the terminals count as known.
    columns |= {"observations": arrays["obs"], "episode_ends": np.roll(starts, -1), "timeouts": np.zeros(steps, bool)}
    demos = own_layout.from_arrays(columns, source)
    # Only a return shows that the file doesn't stop in the middle of its last episode.
    is_whole = length_of(arrays.get("episode_returns")) == len(demos.lengths)
    return dataclasses.replace(demos, whole_episodes=len(demos.lengths) - (not is_whole))


def as_transitions(demos: Demonstrations, time_limit: int | None, bootstrap_time_limits: bool) -> Demonstrations:
    """With next observations and terminals. An episode's last step stays only if no value follows it."""
    is_last, is_whole = demos.is_last(), np.arange(len(demos.lengths)) < (demos.whole_episodes or 0)
    terminals = np.zeros(len(demos), bool) if demos.terminals is None else demos.terminals.copy()
    if not bootstrap_time_limits:
        terminals[is_last] |= is_whole
    elif demos.terminals is None:
        _check_limit(demos, demos.lengths[is_whole], time_limit)
        terminals[is_last] = is_whole & (demos.lengths < (time_limit or 0))
    check_memory(
        3 * sum(array.nbytes for array in arrays_in(demos.observations)), f"Pairing the steps of {demos.source}", ADVICE
    )
    rows, lengths = np.flatnonzero(terminals | ~is_last), demos.lengths - ~terminals[is_last]
    return dataclasses.replace(
        demos,
        observations=rows_of(demos.observations, rows),
        next_observations=rows_of(demos.observations, rows + ~is_last[rows]),  # a last step's is discounted by 0
        actions=demos.actions[rows],
        rewards=rows_of(demos.rewards, rows),
        terminals=terminals[rows],
        lengths=lengths[lengths > 0],
        returns=rows_of(demos.returns, lengths > 0),
        whole_episodes=None,
    )


def _check_limit(demos: Demonstrations, lengths: np.ndarray, time_limit: int | None) -> None:
    """Refuse unless the env's time limit can be the one that the episodes were recorded under."""
    longest = lengths.max(initial=0)
    looks_like_a_limit = longest % _ROUND_LENGTH == 0 or (lengths == longest).sum() > max(1, len(lengths) / 2)
    if time_limit is None:
        cause = "the env has no time limit to tell them by"
    elif demos.lengths.max() > time_limit:
        cause = f"it has an episode of {demos.lengths.max():,} steps, beyond the env's time limit of {time_limit:,}"
    elif 0 < longest < time_limit and looks_like_a_limit:
        cause = (
            f"its longest episodes of {longest:,} steps may have met another time limit than the env's {time_limit:,}"
        )
    else:
        return
    raise UsageError(
        f"{demos.source} has the layout of Stable-Baselines 2, which doesn't tell terminations from timeouts, and "
        f"{cause}. Give the env the max_episode_steps of the recording, or add a boolean array terminals to the file. "
        "If every episode terminated, set bootstrap_time_limits to False."
    )
