"""Matching the networks of a model file with those in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from baselines._errors import UsageError
from baselines._networks.choice import options_in
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines.common import models


def network_arguments(description: State) -> dict[str, Any]:
    """The keywords of `learn` that give this policy. A network that can't be named is left out."""
    arguments = {key: value for key, value in description.items() if key not in ("policy", "value", "estimate_q")}
    if description["policy"] is not None:
        arguments |= {"network": description["policy"]["name"], **options_in(description["policy"])}
    if description.get("value") is not None:
        value = description["value"]
        arguments["value_network"] = value if isinstance(value, str) else value["name"]
    return arguments


def check_same_network(own: State, saved: State, model_name: str) -> None:
    """Equal shapes aren't enough: with another activation the weights would load and mean something else."""
    if own.get("estimate_q") != saved.get("estimate_q"):
        raise UsageError(f"{model_name} is a model of another kind of algorithm. Use the one that trained it.")
    own, saved = ({"critic_keys": []} | description for description in (own, saved))
    built, wanted = network_arguments(own), network_arguments(saved)
    differing = [key for key in wanted if key in built and built[key] != wanted[key]]
    value = saved.get("value")
    if isinstance(value, dict) and isinstance(own.get("value"), dict):  # a network may have gained options since
        value = value | {"options": own["value"]["options"] | value["options"]}
    if not differing and None not in (own.get("value"), value) and own["value"] != value:
        raise UsageError(f"{model_name} has the value network {saved['value']}. Pass that, or use baselines.load.")
    if differing:
        settings = ", ".join(f"{key}={wanted[key]!r}" for key in differing)
        raise UsageError(f"{model_name} has another network than this one. Set {settings}, or use baselines.load.")


def saved_network(description: Any, given: Any, keyword: str, model_name: str) -> Any:
    """The network to build for a saved one: the caller's if there is one, or else the registered one."""
    if given is not None or isinstance(description, str):
        return description if given is None else given
    if description is None or description["name"] not in models._factories:
        what = f"the network {description['name']!r}, which is not registered" if description else "a custom network"
        raise UsageError(
            f"{model_name} uses {what}. In Python, pass it: baselines.load(path, {keyword}=...). For a command, train "
            "with a registered network, and name the module that registers it in --env."
        )
    name, options = description["name"], options_in(description)

    def network(inputs: Any) -> Any:
        return models.get_network_builder(name)(**options)(inputs)

    vars(network).update(_origin=(name, options), source=name)
    return network


def restore_weights(variables: Mapping[str, tf.Variable], arrays: Mapping[str, np.ndarray], model_name: str) -> None:
    own = {name: tuple(variable.shape) for name, variable in variables.items()}
    saved = {name: array.shape for name, array in arrays.items()}
    for name in (*own, *saved):
        if own.get(name) != saved.get(name):
            raise UsageError(
                f"{model_name} doesn't fit this network: the weight {name} is {saved.get(name, 'absent')} there and "
                f"{own.get(name, 'absent')} here. Use the network that it was trained with."
            )
    for name, variable in variables.items():
        variable.assign(arrays[name])
