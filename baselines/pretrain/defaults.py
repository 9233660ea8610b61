"""The presets, and the settings that follow from the method and the data."""

from typing import Any

from gymnasium import spaces

from baselines import kit

from .methods import METHODS, settings_of

__all__ = ["other"]

ENV_PRESETS: dict[str, dict[str, Any]] = {"other": {}}

# Those of Stooke et al. (2021) for DM Control. The methods' own are theirs for Atari.
_FOR_BOX_ACTIONS = {"steps_ahead": 1, "latent_size": 128, "shift_probability": 1.0, "batch_size": 256}
_SHORTEST = {"sequence_length": 2, "burn_in": 0, "steps_ahead": 1}


def other() -> dict[str, Any]:
    return {"network": "pixel_cnn"}


def method_defaults(method: str, spec: kit.EnvSpec, episode_length: float) -> dict[str, Any]:
    """The method's settings and its batch_size. Sequences are halved until they fit twice into a usual episode."""
    values = settings_of(method) | {"batch_size": METHODS[method].batch_size}
    if isinstance(spec.action_space, spaces.Box) and method in ("atc", "similarity"):
        values |= _FOR_BOX_ACTIONS
    lengths = {name: values[name] for name in _SHORTEST if name in values and "sequence_length" in values}
    while 2 * sum(lengths.values()) > episode_length and any(lengths[name] > _SHORTEST[name] for name in lengths):
        lengths = {name: max(length // 2, _SHORTEST[name]) for name, length in lengths.items()}
    return values | lengths
