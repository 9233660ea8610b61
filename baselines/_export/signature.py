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
from baselines._envs.spaces import leaves, map_leaves, paths, readable, space_to_state
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError

FORMAT_VERSION = 1
STATE, MASK, ACTION, NEXT_STATE = "state", "action_mask", "action", "next_state"

Arrays = dict[str, Any]
"""Batches, or their tensors, by the names of inputs or outputs."""


@dataclasses.dataclass(frozen=True)
class Port:
    """An input or an output. `shape` is that of one row of a batch."""

    name: str
    dtype: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(['batch', *map(str, self.shape)])}]"


class Signature:
    def __init__(self, interface: EnvSpec, state_width: int) -> None:
        self.interface, self.state_width = interface, state_width
        self.normalizer = interface.normalizer if interface.normalizes_observations else None
        if self.normalizer and not interface._normalizer_is_last:
            raise UsageError(
                "This model was trained with a wrapper outside VecNormalize that changes observations, and an export "
                "can't hold that wrapper. For training, put VecNormalize outermost."
            )
        self.training_space = readable(self.normalizer._raw_space) if self.normalizer else interface.observation_space
        """Before normalisation, but after a Dict is flattened."""
        self.raw_space = interface.dict_space or self.training_space
        self._paths = _named_paths(self.raw_space)
        parts = [leaf for (leaf,) in leaves(self.raw_space)]
        self.inputs = [_port(name, leaf) for name, leaf in zip(self._paths, parts, strict=True)]
        self.outputs = [_port(ACTION, interface.action_space)]
        if state_width:
            self.inputs.append(Port(STATE, "float32", (state_width,)))
            self.outputs.append(Port(NEXT_STATE, "float32", (state_width,)))
        if interface.masks_actions:
            self.inputs.append(Port(MASK, "bool", (sum(choice_sizes(interface.action_space)),)))

    def observation_in(self, inputs: Arrays) -> Any:
        """The observation's parts, nested as its space is."""
        names = iter(self._paths)
        return map_leaves(lambda _: inputs[next(names)], self.raw_space)

    def description(self, algorithm: str | None) -> str:
        """JSON, as docs/export.md describes it."""
        inputs, outputs = ([dataclasses.asdict(port) for port in ports] for ports in (self.inputs, self.outputs))
        for entry, path in zip(inputs, self._paths.values(), strict=False):
            entry["path"] = path
        content = {
            "format_version": FORMAT_VERSION,
            "baselines_version": baselines.__version__,
            "algorithm": algorithm,
            "env": self.interface.recipe and self.interface.recipe.get_state(),
            "observation_space": space_to_state(self.raw_space),
            "action_space": space_to_state(self.interface.action_space),
            "inputs": inputs,
            "outputs": outputs,
        }
        return json.dumps(_plain(content), allow_nan=False)


def choice_sizes(space: Any) -> list[int]:
    """How many values each entry of a Discrete or MultiDiscrete space has."""
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()


def _port(name: str, space: Any) -> Port:
    return Port(name, space.dtype.name, tuple(map(int, space.shape)))


def _named_paths(space: Space) -> dict[str, tuple[Any, ...]]:
    """The keys that lead to each leaf, by a name that both formats leave as it is."""
    named: dict[str, tuple[Any, ...]] = {}
    for path in paths(space):
        stem = re.sub("[^a-z0-9]", "_", "_".join(map(str, ("observation", *path))).lower())
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        named[next(name for name in names if name not in named)] = path
    return named


def _plain(value: Any) -> Any:
    """JSON has no arrays and no infinity. An array of one value, such as an image's bound, becomes that value."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.item(0) if np.unique(value).size == 1 else value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
