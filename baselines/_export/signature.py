"""The inputs and outputs of an exported policy, and the description that is stored with it."""

import dataclasses
import itertools
import json
import math
import re
from typing import Any

import numpy as np
from gymnasium import Space, spaces

import baselines
from baselines._entrance.spec import EnvSpec
from baselines._envs.spaces import leaves, map_leaves, paths, readable, space_to_state
from baselines._errors import UsageError

FORMAT_VERSION, TEAM_FORMAT_VERSION = 1, 2
STATE, MASK, ACTION, NEXT_STATE = "state", "action_mask", "action", "next_state"
REWARD = "reward"

Arrays = dict[str, Any]
"""Batches, or their tensors, by the names of inputs or outputs."""


@dataclasses.dataclass(frozen=True)
class Port:
    """An input or an output. `shape` is that of one row of a batch."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    path: tuple[Any, ...] | None = None
    """The keys that lead to it, for a part of the observation or the action."""
    agent: str | None = None
    """Whose it is, in a team."""

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(['batch', *map(str, self.shape)])}]"


class Signature:
    def __init__(self, spec: EnvSpec, state_width: int, takes_reward: bool = False) -> None:
        self.spec, self.state_width, self.takes_reward = spec, state_width, takes_reward
        self.normalizer = spec.normalizer if spec.normalizes_observations else None
        if self.normalizer and not spec._normalizer_is_last:
            raise UsageError(
                "This model was trained with a wrapper outside VecNormalize that changes observations, and an export "
                "can't hold that wrapper. For training, put VecNormalize outermost."
            )
        self.training_space = readable(self.normalizer._raw_space) if self.normalizer else spec.observation_space
        """Before normalisation, but after a Dict is flattened."""
        self.raw_space = spec.dict_space or self.training_space
        self.observations, self.actions = ports_of("observation", self.raw_space), ports_of(ACTION, spec.action_space)
        self.inputs, self.outputs = list(self.observations), list(self.actions)
        if state_width:
            self.inputs.append(Port(STATE, "float32", (state_width,)))
            self.outputs.append(Port(NEXT_STATE, "float32", (state_width,)))
        if takes_reward:
            self.inputs.append(Port(REWARD, "float32", ()))
        if spec.masks_actions:
            self.inputs.append(Port(MASK, "bool", (sum(choice_sizes(spec.action_space)),)))

    def observation_in(self, inputs: Arrays) -> Any:
        """The observation's parts, nested as its space is."""
        ports = iter(self.observations)
        return map_leaves(lambda _: inputs[next(ports).name], self.raw_space)

    def named_actions(self, actions: Any) -> Arrays:
        """The parts of actions that are nested as their space is, by the names of the outputs."""
        parts = leaves(self.spec.action_space, actions)
        return {port.name: part for port, (_, part) in zip(self.actions, parts, strict=True)}

    def description(self, algorithm: str | None) -> str:
        """JSON, as docs/guides/export.md describes it."""
        both = {"observation_space": self.raw_space, "action_space": self.spec.action_space}
        states = {name: space_to_state(space) for name, space in both.items()}
        return json.dumps(described(algorithm, self.spec, states, self.inputs, self.outputs), allow_nan=False)


def described(algorithm: str | None, spec: EnvSpec, both_spaces: Any, inputs: list[Port], outputs: list[Port]) -> Any:
    ports = {
        name: [{key: value for key, value in vars(port).items() if value is not None} for port in own]
        for name, own in (("inputs", inputs), ("outputs", outputs))
    }
    content = {
        "format_version": TEAM_FORMAT_VERSION if inputs[0].agent else FORMAT_VERSION,
        "baselines_version": baselines.__version__,
        "algorithm": algorithm,
        "env": spec.recipe and spec.recipe.get_state(),
    }
    return _plain(content | both_spaces | ports)


def choice_sizes(space: Any) -> list[int]:
    """How many values each entry of a Discrete or MultiDiscrete space has."""
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()


def ports_of(prefix: str, space: Space) -> list[Port]:
    """One for each leaf, with a name that both formats leave as it is."""
    ports: dict[str, Port] = {}
    for path, (leaf,) in zip(paths(space), leaves(space), strict=True):
        stem = re.sub("[^a-z0-9]", "_", "_".join(map(str, (prefix, *path))).lower())
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        name = next(name for name in names if name not in ports and name != MASK)
        ports[name] = Port(name, leaf.dtype.name, tuple(map(int, leaf.shape)), path)
    return list(ports.values())


def _plain(value: Any) -> Any:
    """JSON has no arrays and no infinity. An array of one value, such as an image's bound, becomes that value."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.item(0) if np.unique(value).size == 1 else value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
