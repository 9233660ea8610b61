"""Opening a saved model of any algorithm."""

from typing import Any

from baselines._algorithms import ALGORITHMS, algorithm_module
from baselines._arguments import PathLike
from baselines._envs.interface import EnvInterface
from baselines._errors import UsageError
from baselines._storage.model_file import read_model


def load(path: PathLike, *, network: Any = None, value_network: Any = None) -> Any:
    """The model that `model.save(path)` wrote. It needs no env, and nothing that the file names is run.

    Args:
        path: A model file, or a run's folder.
        network: The network again, if it was not a registered one.
        value_network: Likewise, for a value network of its own.
    """
    saved = read_model(path)
    name, algorithm, networks = saved["path"], saved["algorithm"], saved["network"]
    if algorithm not in (*ALGORITHMS, "policy"):
        raise UsageError(f"{name} is a model of {algorithm!r}, which this release lacks. Upgrade baselines.")

    # Imported late, so that a wrong file is refused without the wait for TensorFlow.
    from baselines._tensor.saved_networks import saved_network
    from baselines.common.policies import build_policy

    make_policy = build_policy(
        EnvInterface.from_state(saved["env"]),
        saved_network(networks["policy"], network, "network", name),
        saved_network(networks["value"], value_network, "value_network", name),
        networks["normalize_observations"],
        networks["estimate_q"],
    )
    if algorithm == "policy":
        model = make_policy()
    else:
        model = algorithm_module(algorithm, "model").Model._like(saved, make_policy)
    model._set_state(saved)
    return model
