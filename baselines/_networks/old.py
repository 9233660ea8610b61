"""Matching a model file of OpenAI Baselines with the network that the caller asks for."""

from collections.abc import Mapping
from typing import Any

from baselines._arguments import PathLike
from baselines._entrance.spec import EnvSpec
from baselines._legacy.old_model import HER_DEFAULTS, OldModel, open_old_model
from baselines._networks.choice import NetworkChoice, options_in
from baselines._networks.saved import network_arguments
from baselines._storage.model_file import read_model
from baselines._storage.state_file import State
from baselines._tensor import activations

_UNRECORDED = ("activation", "convs")


def state_to_load(path: PathLike, spec: EnvSpec, description: State) -> State:
    """What a model that is already built, with this network, takes over from a file of either kind."""
    old = open_old_model(path)
    if old is None:
        return read_model(path)
    own = network_arguments(description)
    state = old.state(spec, own)
    old.tell_assumptions({name: own[name] for name in (*_UNRECORDED, *HER_DEFAULTS) if name in own})
    return state


def converted(old: OldModel, spec: EnvSpec, keywords: Mapping[str, Any]) -> State:
    """Our saved state, with a notice of what neither the file nor `keywords`, those of `learn`, can tell."""
    given, network = dict(keywords), keywords.get("network")
    if network is not None and not isinstance(network, str):
        description = NetworkChoice(network).description
        given |= {"network": description["name"], **options_in(description)} if description else {}
    if "activation" in given:
        given["activation"] = activations.by_name(given["activation"] or "linear")
    state = old.state(spec, given)

    if old.algorithm == "her":
        old.tell_assumptions({name: given.get(name) or default for name, default in HER_DEFAULTS.items()})
    elif isinstance(given.get("network") or "", str):  # a network of the caller's own leaves nothing open
        options = network_arguments(state["network"])
        old.tell_assumptions({name: options[name] for name in _UNRECORDED if name in options and name not in given})
    return state
