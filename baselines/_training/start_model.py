"""The saved model from which a run starts or resumes, and what it settles of the run's keywords."""

from collections.abc import Mapping
from typing import Any

from baselines._algorithms import Algorithm, find_algorithm
from baselines._arguments import PathLike
from baselines._entrance.spec import EnvSpec
from baselines._errors import UsageError
from baselines._legacy.old_model import OldModel, open_old_model
from baselines._storage.declared_sizes import check_declared_sizes
from baselines._storage.model_file import read_model
from baselines._storage.state_file import State
from baselines._training.keywords import RUN_OPTIONS, keywords_from_file


def read_start_model(load_path: PathLike | None) -> State | OldModel | None:
    if load_path is None:
        return None
    saved = open_old_model(load_path) or read_model(load_path)
    if not isinstance(saved, OldModel):
        check_declared_sizes(saved)
    return saved


def check_can_start_from(saved: State | OldModel, algorithm: Algorithm) -> None:
    """The actor-critic algorithms can take over each other's policies. The others have networks of their own."""
    if isinstance(saved, OldModel):
        path, name, has_masks = saved.path, saved.algorithm, False
        has_policy = "value_network" in find_algorithm(name).options
    else:
        path, name, has_masks = saved["path"], saved["algorithm"], saved["env"].get("masks_actions")
        has_policy = "value" in saved["network"]
    if name == algorithm.name:
        return
    refusal = f"{path} is a model of {name}, not {algorithm.name}, which can't start from it"
    if not has_policy or "value_network" not in algorithm.options:
        raise UsageError(f"{refusal}: their networks differ. Use that algorithm, or leave out load_path.")
    if has_masks and "mask_actions" not in algorithm.options:
        raise UsageError(f"{refusal}: it needs action masks. Use that algorithm, or leave out load_path.")


def converted_for(old: OldModel, spec: EnvSpec, algorithm: Algorithm, given: Mapping[str, Any]) -> State:
    """A model of OpenAI Baselines as one of ours."""
    from baselines._networks.old import converted

    defaults = {name: option.default for name, option in algorithm.options.items() if name != "network"}
    saved = converted(old, spec, {**defaults, "network": old.keywords["network"], **given})
    is_named = isinstance(given.get("network", ""), str)
    if is_named and "layer_norm" in algorithm.options and saved["network"]["policy"]["options"].get("layer_norm"):
        raise UsageError(
            f"{old.path} has layer normalisation in its mlp, and {algorithm.name}'s layer_norm is for its streams. In "
            "Python, pass network=models.mlp(layer_norm=True, ...) with its sizes, or use baselines.load."
        )
    return saved


def keywords_of_model(saved: State, algorithm: Algorithm, network: Any, is_resumed: bool) -> dict[str, Any]:
    """What the model was built with. `network` is the caller's, or None. A resume has its own check of that."""
    from baselines._networks.saved import network_arguments, saved_network

    description, path = saved["network"], saved["path"]
    values = network_arguments(description) | ({"mask_actions": True} if saved["env"].get("masks_actions") else {})
    stored = values.pop("network", None)
    if network is None and stored is None:
        raise UsageError(f"{path} uses a custom network. Pass it as network, or register it and give --network.")
    if isinstance(network, str) and stored not in (None, network) and not is_resumed:
        raise UsageError(
            f"{path} has the network {stored}, not {network}. Leave out network, or set network={stored!r}."
        )
    if saved["algorithm"] == algorithm.name:
        kept = [name for name in getattr(algorithm.agent, "kept", ()) if name in algorithm.options]
        values |= {name: saved.get("settings", {}).get(name, algorithm.options[name].default) for name in kept}
    name: Any = stored if network is None or network == stored else None
    keywords = keywords_from_file({key: x for key, x in values.items() if key not in RUN_OPTIONS}, algorithm, name)
    if isinstance(description.get("value"), dict) and "value_network" in keywords:
        keywords["value_network"] = saved_network(description["value"], None, "value_network", path)
    return keywords | ({"network": name} if name else {})
