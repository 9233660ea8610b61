"""Demonstrations as a replay of their own."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from baselines._envs.interface import EnvInterface
from baselines._envs.spaces import stacker
from baselines._envs.unit_actions import UnitActions
from baselines._errors import UsageError
from baselines.her._demo_file import read_arrays
from baselines.her._goals import KEYS, GoalEnv
from baselines.her._replay import HindsightReplay

_LAYOUT = "Give obs, acs and optionally info, each with an entry for each episode."


def load_demonstrations(
    params: SimpleNamespace, env: GoalEnv, interface: EnvInterface, unit: UnitActions
) -> HindsightReplay:
    """The first `num_demo` episodes of `demo_file`, with all their steps."""
    path = params.demo_file
    arrays = read_arrays(path, ("obs", "acs", "info"))
    if missing := [name for name in ("obs", "acs") if name not in arrays]:
        raise UsageError(f"{path} has no {' or '.join(missing)}. {_LAYOUT}")
    counts = {name: _length(array) for name, array in arrays.items()}
    if len(set(counts.values())) > 1 or not counts["obs"]:
        found = ", ".join(f"{count} in {name}" for name, count in counts.items())
        raise UsageError(f"{path} has these numbers of episodes: {found}. {_LAYOUT}")

    episodes = [
        _episode(f"Episode {index} of {path}", interface, **{name: array[index] for name, array in arrays.items()})
        for index in range(min(params.num_demo, counts["obs"]))
    ]
    steps = sum(len(actions) for _, actions, _ in episodes)
    replay = HindsightReplay(env, steps, 1, unit.size, params.replay_strategy, params.replay_k)
    for inputs, actions, infos in episodes:
        o, ag, g = env.layout.split(inputs)
        # The env would have clipped them, and the actor can't reach beyond its range.
        u = np.clip((actions - unit.centre) / np.where(unit.radius > 0, unit.radius, 1), -1, 1)
        for t, info in enumerate(infos):
            rows = {"o": o[t], "ag": ag[t], "g": g[t], "u": u[t], "o_2": o[t + 1], "ag_2": ag[t + 1]}
            replay.add(rows, [info], [t == len(infos) - 1])
    return replay


def _episode(name: str, interface: EnvInterface, obs: Any, acs: Any, info: Any = None) -> tuple[Any, Any, Any]:
    """Encoded observations, flat actions and infos."""
    steps = _length(acs)
    space: Any = interface.observation_space
    if not steps or _length(obs) != steps + 1:
        raise UsageError(
            f"{name} has {_length(obs)} observations and {steps} actions. Give at least one action, and the "
            "observation before each one and after the last."
        )
    info = [{}] * steps if info is None else info
    if _length(info) != steps or not all(isinstance(entry, Mapping) for entry in info):
        raise UsageError(f"{name} has {steps} actions, but not as many info dicts. Give one for each, or no info.")
    if not all(isinstance(entry, Mapping) and set(space.keys()) <= set(entry) for entry in obs):
        raise UsageError(f"{name} has observations that are not dicts of {', '.join(KEYS)}. Store the env's own.")
    try:
        inputs, _ = interface.inputs_from_raw(stacker(space)(obs))
        actions = np.array(list(acs), np.float32).reshape(steps, -1)
    except (ValueError, TypeError, LookupError) as error:
        cause = str(error).partition(" Note that")[0].rstrip(".")
        raise UsageError(f"{name} doesn't fit this env. {cause}. Record demonstrations on the same env.") from error
    if len(inputs) != steps + 1 or actions.shape[1] != np.prod(interface.action_space.shape or ()):
        raise UsageError(
            f"{name} doesn't fit this env, whose actions have the shape {interface.action_space.shape}: it has "
            f"{len(inputs)} observations, and actions of {actions.shape[1]} numbers. Record them on the same env."
        )
    if not (np.isfinite(inputs).all() and np.isfinite(actions).all()):
        raise UsageError(f"{name} holds a NaN or an infinity. Leave that episode out.")
    return inputs, actions, info


def _length(sequence: Any) -> int:
    is_sequence = isinstance(sequence, list | tuple) or (isinstance(sequence, np.ndarray) and sequence.ndim > 0)
    return len(sequence) if is_sequence else 0
