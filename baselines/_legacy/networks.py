"""The networks of each family of algorithms: what their variables show, and our saved state for them."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from baselines._entrance.spec import EnvSpec
from baselines._envs.spaces import layout
from baselines._errors import UsageError
from baselines._legacy.torso import Torso, common_width
from baselines._legacy.variables import Variables, counted, dense_names, dense_shapes, names_in, numbered
from baselines._storage.state_file import State

_Arrays: TypeAlias = Mapping[str, np.ndarray]
_Parts: TypeAlias = dict[str, list[np.ndarray]]

_ADAM_SLOTS = {"mean": "Adam", "mean_square": "Adam_1"}
_SLOTS = {
    "ppo2": _ADAM_SLOTS,
    "deepq": _ADAM_SLOTS,
    "a2c": {"mean_square": "RMSProp"},
    "acer": {"mean_square": "RMSProp"},
}
_BETA2 = 0.999
_INPUT_SUMS = ("runningsum", "runningsumsq", "count")
# Statistics of so many samples no longer move.
_ENDLESS_COUNT = 1e18


class ActorCritic:
    """Of a2c, acer, acktr and ppo2."""

    def __init__(self, variables: Variables, algorithm: str) -> None:
        self._variables, self._algorithm = variables, algorithm
        scope = self._scope = f"{algorithm}_model"
        self.torso, value_torso = Torso(variables, f"{scope}/pi"), Torso(variables, f"{scope}/vf")
        self._value_torso = value_torso if value_torso.names else None
        self._head = names_in([f"{scope}/pi"], "w", "b") if f"{scope}/pi/w" in variables else []
        self._logstd = [f"{scope}/pi/logstd"] if f"{scope}/pi/logstd" in variables else []
        self._value_head = names_in([f"{scope}/q" if algorithm == "acer" else f"{scope}/vf"], "w", "b")
        self._sums = names_in([scope], *_INPUT_SUMS) if f"{scope}/runningsum" in variables else []
        self._trained = [*self.torso.names, *value_torso.names, *self._head, *self._logstd, *self._value_head]
        variables.check_all_known(scope, [*self._trained, *self._sums])

        self.keywords = {"network": self.torso.name, **self.torso.sizes, "normalize_observations": bool(self._sums)}
        if self._value_torso is None or (value_torso.name, value_torso.sizes) == (self.torso.name, self.torso.sizes):
            self.keywords["value_network"] = "copy" if self._value_torso else "shared"

    def state(self, spec: EnvSpec, given: Mapping[str, Any]) -> State:
        variables, shape = self._variables, spec.observations.shape
        outputs = spaces.flatdim(spec.action_space)
        if bool(self._logstd) != isinstance(spec.action_space, spaces.Box):
            raise _other_actions(variables, "Box" if self._logstd else "discrete", spec)
        policy = self.torso.fit(shape, given)
        value = self._value_torso.fit(shape, given) if self._value_torso else policy
        has_q = self._algorithm == "acer"
        if self._head or policy.layout.width != outputs:
            variables.check_shapes(
                names_in([f"{self._scope}/pi"], "w", "b"), dense_shapes([policy.layout.width, outputs])
            )
        variables.check_shapes(self._logstd, [(1, outputs)] * len(self._logstd))
        variables.check_shapes(self._value_head, dense_shapes([value.layout.width, outputs if has_q else 1]))

        def parts(arrays: _Arrays) -> _Parts:
            # Features as wide as the outputs were used as they are, with no head.
            head = [arrays[name] for name in self._head] or [np.eye(outputs), np.zeros(outputs)]
            return {
                "policy_network": policy.weights(arrays),
                "value_network": [] if value is policy else value.weights(arrays),
                "policy_head": [*head, *(arrays[name] for name in self._logstd)],
                "value_head": [arrays[name] for name in self._value_head],
            }

        statistics = self._input_statistics(shape)
        standardize = [statistics["mean"], np.sqrt(np.maximum(statistics["var"], 1e-2))] if statistics else []
        return {
            "network": {
                "policy": policy.description,
                "value": self.keywords.get("value_network", value.description),
                "normalize_observations": bool(statistics),
                "estimate_q": has_q,
            },
            "weights": _named({"standardize": standardize, **parts(variables.arrays)}),
            "input_statistics": statistics,
            "optimizer": _optimizer(variables, self._algorithm, self._trained, parts) if self._head else None,
        }

    def _input_statistics(self, shape: tuple[int, ...]) -> State | None:
        """Nothing updated those of normalize_observations, so it only clipped. The weights need it to stay so."""
        if not self._sums:
            return None
        self._variables.check_shapes(self._sums, [shape, shape, ()])
        moments = _moments(self._variables, self._sums)
        return moments | ({"count": _ENDLESS_COUNT} if moments["count"] < 1 else {})


class QNetworks:
    """Of deepq."""

    _SCOPES = ("deepq/q_func", "deepq/target_q_func")

    def __init__(self, variables: Variables, algorithm: str) -> None:
        self._variables = variables
        online = self._SCOPES[0]
        self._torsos = [Torso(variables, scope) for scope in self._SCOPES]
        self.torso = self._torsos[0]
        layers = variables.series(numbered(f"{online}/action_value/fully_connected"), "weights")
        self._settings: State = {
            "hiddens": [variables.shape(f"{layer}/weights", 2)[1] for layer in layers[:-1]],
            "dueling": f"{online}/state_value/fully_connected/weights" in variables,
            "layer_norm": f"{online}/action_value/LayerNorm/gamma" in variables,
        }
        self._streams = ("action_value", "state_value") if self._settings["dueling"] else ("action_value",)
        for scope, torso in zip(self._SCOPES, self._torsos, strict=True):
            variables.check_all_known(scope, self._names(scope, torso))
        self.keywords = {"network": self.torso.name, **self.torso.sizes, **self._settings}

    def state(self, spec: EnvSpec, given: Mapping[str, Any]) -> State:
        variables = self._variables
        online, target = self._SCOPES
        if not isinstance(spec.action_space, spaces.Discrete):
            raise _other_actions(variables, "Discrete", spec)
        torsos = {
            scope: torso.fit(spec.observations.shape, given)
            for scope, torso in zip(self._SCOPES, self._torsos, strict=True)
        }
        for scope, torso in torsos.items():
            for stream, outputs in zip(self._streams, (spaces.flatdim(spec.action_space), 1), strict=False):
                widths = [torso.layout.width, *self._settings["hiddens"]]
                shapes = dense_shapes(widths, self._settings["layer_norm"]) + dense_shapes([widths[-1], outputs])
                variables.check_shapes(self._stream_names(scope, stream), shapes)

        def parts(arrays: _Arrays, scope: str = online) -> _Parts:
            streams = {stream: [arrays[name] for name in self._stream_names(scope, stream)] for stream in self._streams}
            return {"torso": torsos[scope].weights(arrays), **streams}

        targets = {f"target_{name}": part for name, part in parts(variables.arrays, target).items()}
        description = torsos[online].description
        if description["options"].get("layer_norm") is False:
            del description["options"]["layer_norm"]  # it would be taken for the streams' option of that name
        variables.check_shapes(["deepq/eps"], [()])
        return {
            "network": {"policy": description, **self._settings},
            "weights": _named(parts(variables.arrays) | targets),
            "optimizer": _optimizer(variables, "deepq", self._names(online, self.torso), parts),
            "epsilon": float(np.clip(variables["deepq/eps"].item(), 0, 1)),
        }

    def _names(self, scope: str, torso: Torso) -> list[str]:
        return [*torso.names, *(name for stream in self._streams for name in self._stream_names(scope, stream))]

    def _stream_names(self, scope: str, stream: str) -> list[str]:
        hidden = len(self._settings["hiddens"])
        layers = itertools.islice(numbered(f"{scope}/{stream}/fully_connected"), hidden + 1)
        norms = itertools.islice(numbered(f"{scope}/{stream}/LayerNorm"), hidden if self._settings["layer_norm"] else 0)
        return dense_names(list(layers), ("weights", "biases"), list(norms))


class GoalNetworks:
    """Of her."""

    _SCOPES = (("actor", "main/pi"), ("critic", "main/Q"), ("target_actor", "target/pi"), ("target_critic", "target/Q"))
    torso = None

    def __init__(self, variables: Variables, algorithm: str) -> None:
        self._variables = variables
        layers = variables.series(counted("ddpg/main/pi/_"), "kernel")
        self._sizes = {"num_layers": len(layers) - 1, **common_width(variables, names_in(layers[:-1], "kernel"))}
        self._names = {
            part: names_in([f"ddpg/{scope}/_{index}" for index in range(len(layers))], "kernel", "bias")
            for part, scope in self._SCOPES
        }
        for part, scope in self._SCOPES:
            variables.check_all_known(f"ddpg/{scope}", self._names[part])
        self.keywords = {"network": "mlp", "layers": len(layers) - 1}
        self.keywords |= {"hidden": self._sizes["num_hidden"]} if len(layers) > 1 else {}

    def state(self, spec: EnvSpec, given: Mapping[str, Any]) -> State:
        variables, space, actions = self._variables, spec.observation_space, spec.action_space
        if not isinstance(actions, spaces.Box):
            raise _other_actions(variables, "Box", spec)
        if not (isinstance(space, spaces.Dict) and {"observation", "desired_goal"} <= set(space.keys())):
            raise UsageError(
                f"{variables.path} is a model of her, and this env has no goals: its observations are {layout(space)}. "
                "Use the env that it was trained on."
            )
        sizes = {
            "ddpg/o_stats": spaces.flatdim(space["observation"]),
            "ddpg/g_stats": spaces.flatdim(space["desired_goal"]),
        }
        for scope, size in sizes.items():
            variables.check_shapes(names_in([scope], "sum", "sumsq", "mean", "std"), [(size,)] * 4)
        inputs, outputs = sum(sizes.values()), spaces.flatdim(actions)
        hidden = [self._sizes.get("num_hidden", 0)] * self._sizes["num_layers"]
        for part, names in self._names.items():
            widths = [inputs, *hidden, outputs] if part.endswith("actor") else [inputs + outputs, *hidden, 1]
            variables.check_shapes(names, dense_shapes(widths))

        moments = [_moments(variables, names_in([scope], "sum", "sumsq", "count")) for scope in sizes]
        running = {name: np.concatenate([part[name] for part in moments]) for name in ("mean", "var")}
        in_use = {
            name: np.concatenate([variables[f"{scope}/{name}"] for scope in sizes], dtype=np.float32)
            for name in ("mean", "std")
        }
        # Our default spans the env's bounds, and the old one was 1.
        has_unit_bounds = (actions.low == -1).all() and (actions.high == 1).all()
        return {
            "network": {
                "policy": {"name": "mlp", "options": self._sizes | {"activation": "relu", "layer_norm": False}},
                "max_u": given.get("max_u") or (None if has_unit_bounds else 1.0),
            },
            "weights": _named({part: [variables[name] for name in names] for part, names in self._names.items()}),
            "statistics": {"running": running | {"count": moments[0]["count"]}, **in_use},
        }


def _other_actions(variables: Variables, kind: str, spec: EnvSpec) -> UsageError:
    return UsageError(
        f"{variables.path} doesn't fit this env: its actions are {kind}, and the env's are "
        f"{layout(spec.action_space)}. Use the env that it was trained on."
    )


def _named(parts: _Parts) -> dict[str, np.ndarray]:
    return {
        f"{part}.{index}": array.astype(np.float32)
        for part, arrays in parts.items()
        for index, array in enumerate(arrays)
    }


def _moments(variables: Variables, names: Sequence[str]) -> State:
    """The state of a `RunningMeanStd`, from a sum, a sum of squares and a count."""
    total, squares, count = (variables[name].astype(np.float64) for name in names)
    if count.size != 1 or count.item() <= 0:
        raise UsageError(f"{variables.path} is damaged: {names[2]} is not a number above 0. Use another copy.")
    mean = total / count.item()
    return {"mean": mean, "var": np.maximum(squares / count.item() - mean**2, 0), "count": count.item()}


def _optimizer(
    variables: Variables, algorithm: str, trained: Sequence[str], parts: Callable[[_Arrays], _Parts]
) -> State | None:
    """Each slot as one flat array. None, for a fresh start, unless the file has them all."""
    arrays, state = variables.arrays, {}
    prefix = "deepq/" if algorithm == "deepq" else ""
    for slot, ending in _SLOTS.get(algorithm, {}).items():
        found: dict[str, Any] = {name: arrays.get(f"{prefix}{name}/{ending}") for name in trained}
        if any(np.shape(value) != arrays[name].shape or not np.isfinite(value).all() for name, value in found.items()):
            return None
        state[slot] = np.concatenate([array.ravel() for array in _named(parts(found)).values()])
    if "mean" in state:
        # This power starts at beta2, is multiplied by it at each step, and ends as 0.
        power = next((value for name, value in arrays.items() if name.endswith("beta2_power")), np.array(np.nan))
        if power.shape or not 0 <= power < 1:
            return None
        state["steps"] = np.array(max(0.0, round(math.log(max(float(power), 1e-45), _BETA2)) - 1.0))
    return state or None
