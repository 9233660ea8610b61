"""Opening a saved model of any algorithm."""

from typing import Any

from baselines._algorithms import ALGORITHMS, algorithm_module
from baselines._arguments import PathLike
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
    name, algorithm = saved["path"], saved["algorithm"]
    if algorithm not in (*ALGORITHMS, "policy"):
        raise UsageError(f"{name} is a model of {algorithm!r}, which this release lacks. Upgrade baselines.")

    if algorithm == "policy":
        # Imported late, so that a wrong file is refused without the wait for TensorFlow.
        from baselines._tensor.policy_model import saved_policy

        model = saved_policy(saved, network, value_network)()
    else:
        model = algorithm_module(algorithm, algorithm).Model._like(saved, network, value_network)
    model._set_state(saved)
    return model
