"""Reinforcement learning on TensorFlow 2, MPI and Gymnasium."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from baselines._errors import NonFiniteError, UsageError

if TYPE_CHECKING:
    from baselines._cli.tune_call import tune
    from baselines._export.exporting import export
    from baselines._loading import load
    from baselines._training.callbacks import Callback, RunStatus, StopAtReturn
    from baselines._training.evaluation import Evaluation, evaluate
    from baselines._training.options import RunOptions
    from baselines._training.recording import record
    from baselines._tune.verdict import Tuning

__version__ = "2.0.0"
__all__ = [
    "Callback",
    "Evaluation",
    "NonFiniteError",
    "RunOptions",
    "RunStatus",
    "StopAtReturn",
    "Tuning",
    "UsageError",
    "evaluate",
    "export",
    "load",
    "record",
    "tune",
]

# Imported on first use, so that `from baselines import logger` stays light.
_HOMES = {
    "Callback": "baselines._training.callbacks",
    "RunStatus": "baselines._training.callbacks",
    "StopAtReturn": "baselines._training.callbacks",
    "Evaluation": "baselines._training.evaluation",
    "RunOptions": "baselines._training.options",
    "evaluate": "baselines._training.evaluation",
    "export": "baselines._export.exporting",
    "load": "baselines._loading",
    "record": "baselines._training.recording",
    "tune": "baselines._cli.tune_call",
    "Tuning": "baselines._tune.verdict",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'baselines' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
