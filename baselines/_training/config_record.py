"""The config.yaml that repeats a run."""

from pathlib import Path
from typing import Any

from baselines._training.setup import Setup


def record_config(setup: Setup, model: Any, folder: Path) -> None:
    """Every rank calls it, when a run starts or resumes."""
