"""Saving and loading a model, with its optimisers and whatever else of it has state."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from baselines._arguments import PathLike
from baselines._envs.spec import EnvSpec
from baselines._storage.model_file import MODEL_FORMAT
from baselines._storage.state_file import State, shapes_in
from baselines._tensor.old_networks import state_to_load


class StoredModel(ABC):
    """`settings` are the keywords that make such a model again. `_parts` have `get_state` and `set_state`."""

    _interface: EnvSpec
    _network_description: State

    _kept_settings: ClassVar[tuple[str, ...]] = ()
    """Those that --load_path takes from the model rather than from the presets."""

    def __init__(self, algorithm: str, settings: State) -> None:
        self._algorithm, self._settings = algorithm, settings
        self._parts: dict[str, Any] = {}

    def save(self, save_path: PathLike) -> None:
        """Write one file, at exactly this path, with all that `baselines.load` needs."""
        MODEL_FORMAT.write(save_path, self._get_state())

    def load(self, load_path: PathLike) -> None:
        """Take over the weights, optimiser and normalisation of a saved model with the same network."""
        self._set_state(state_to_load(load_path, self._interface, self._network_description))

    def _get_state(self) -> State:
        parts = {name: part.get_state() for name, part in self._parts.items()}
        return {"algorithm": self._algorithm, **self._get_networks(), "settings": self._settings, **parts}

    def _set_state(self, saved: State) -> None:
        self._set_networks(saved)
        for name, part in self._parts.items():
            # Another algorithm's policy, or one with other layers frozen, starts with a fresh optimiser.
            if saved["algorithm"] == self._algorithm and shapes_in(saved.get(name)) == shapes_in(part.get_state()):
                part.set_state(saved[name])

    @abstractmethod
    def _get_networks(self) -> State:
        """At least env, network and weights."""

    @abstractmethod
    def _set_networks(self, saved: State) -> None:
        """Nothing changes unless all of `saved` fits."""
