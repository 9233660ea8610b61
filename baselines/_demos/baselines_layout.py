"""The .npz layouts of OpenAI Baselines' GAIL and HER: `obs` and `acs`, with an entry for each episode."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from baselines._demos.demonstrations import Demonstrations, arrays_in, joined
from baselines._demos.episodes import as_columns, length_of, recorded_episode
from baselines._demos.sizes import Declared
from baselines._errors import UsageError

NAMES = ("obs", "acs", "info", "rews", "ep_rets", "rets", "lens")
_ADVICE = "Give obs and acs, each with an entry for each episode."


def declared(arrays: Mapping[str, np.ndarray]) -> Declared:
    """From the arrays' shapes and dtypes alone. The steps inside arrays of objects are counted once they are read."""
    obs, acs = (arrays.get(name, np.empty(0)) for name in ("obs", "acs"))
    episodes = max(np.size(arrays.get(name, 0)) for name in ("lens", "rets", "ep_rets"))
    steps, has_next = length_of(acs), length_of(obs) > length_of(acs)
    if steps and not (obs.dtype.hasobject or acs.dtype.hasobject) and _is_by_episode(obs, acs):
        episodes, steps, has_next = max(episodes, steps), steps * length_of(acs[0]), obs.shape[1] > acs.shape[1]
    size = sum(array.nbytes for array in arrays.values())
    joins = 0 if episodes == 1 else size + has_next * obs.nbytes
    return Declared(max(steps, np.size(arrays.get("rews", ()))), acs.size, size + joins, episodes)


def from_arrays(arrays: Mapping[str, Any], source: str) -> Demonstrations:
    if missing := [name for name in ("obs", "acs") if name not in arrays]:
        raise UsageError(f"{source} has no {' or '.join(missing)}. {_ADVICE}")
    columns = {name: arrays[name] for name in ("obs", "acs", "info") if name in arrays}
    if "rews" in arrays and length_of(arrays["rews"]) == length_of(arrays["acs"]):
        columns["rews"] = arrays["rews"]
    if length_of(columns["acs"]) and not _is_by_episode(columns["obs"], columns["acs"]):
        columns = _split(columns, arrays.get("lens"), source)
    counts = {name: length_of(column) for name, column in columns.items()}
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{count} in {name}" for name, count in counts.items())
        raise UsageError(f"{source} has these numbers of episodes: {found}. {_ADVICE}")

    # No header tells these for arrays of objects.
    Declared(0, 0, 0, counts["obs"]).check(source)
    Declared(sum(length_of(columns["acs"][index]) for index in range(counts["acs"])), 0, 0).check(source)

    episodes = []
    for index in range(counts["obs"]):
        obs, acs, info, rews = (columns[n][index] if n in columns else None for n in ("obs", "acs", "info", "rews"))
        rews = rews if length_of(rews) == length_of(acs) else None  # Baselines never read them
        episodes.append(recorded_episode(f"Episode {index} of {source}", obs, acs, rews, info))
    demos = joined(episodes, source)
    for name in ("ep_rets", "rets"):
        if length_of(arrays.get(name)) == len(episodes):
            returns = as_columns(arrays[name], f"{name} in {source}")
            if isinstance(returns, dict) or returns.size != len(episodes) or not np.isfinite(returns).all():
                raise UsageError(f"{name} in {source} is not one finite number for each episode. Leave it out.")
            return dataclasses.replace(demos, returns=returns.ravel())
    return demos


def _is_by_episode(obs: Any, acs: Any) -> bool:
    """Whether each entry is an episode. People also save one entry for each step."""
    if not length_of(obs) or np.isscalar(acs[0]) or np.isscalar(obs[0]):
        return False
    if isinstance(obs[0], Mapping):  # one observation, or an episode's columns
        return {length_of(part) - length_of(acs[0]) for part in arrays_in(obs[0])} in ({0}, {1})
    if not length_of(acs[0]) or not length_of(obs[0]):
        return True  # an empty episode, which is refused as one
    if length_of(acs[0][0]) or isinstance(obs[0][0], Mapping):
        return True
    # Then the first actions are either an episode's discrete ones or one step's numbers.
    is_a_vector = isinstance(obs[0][0], float | np.floating)
    return not is_a_vector and length_of(obs[0]) - length_of(acs[0]) in (0, 1)


def _split(columns: Mapping[str, Any], lengths: Any, source: str) -> dict[str, Any]:
    if lengths is None:
        return {name: [column] for name, column in columns.items()}
    ends = np.cumsum(as_columns(lengths, f"lens in {source}")).astype(int)
    if {length_of(column) for column in columns.values()} != set(ends[-1:]):
        raise UsageError(f"The lens in {source} don't add up to its {length_of(columns['acs'])} steps. {_ADVICE}")
    return {name: np.split(column, ends[:-1]) for name, column in columns.items()}
