"""Where a learner's rounds of experience come from: its own collector, or its actors'."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from baselines._actors.links import ask_each, tell_all
from baselines._actors.worker import Reporter
from baselines._entrance.spec import find_normalizer
from baselines._storage.state_file import State
from baselines._tensor.weight_vector import WeightVector

Reports: TypeAlias = Callable[[], list[State]]
"""Waits for those of one round, in the order of the envs."""


class OwnSource:
    """It collects a round when that is ordered, and so with the weights that an actor would be sent."""

    def __init__(self, collector: Any) -> None:
        self._collector = collector
        self.first_envs = [0]

    def open(self, gives_infos: bool, notes_steps: bool) -> None:
        self._reporter = Reporter(self._collector, gives_infos, notes_steps)

    def begin(self, obs: Any, seed: list[int]) -> None:
        self._collector.begin(obs)

    def order(self, settings: Mapping[str, Any]) -> Reports:
        return [self._reporter.collect(settings)].copy

    def absorb(self, reports: list[State], experience: Any) -> None:
        """The normaliser has seen those steps already."""

    def get_state(self) -> list[State]:
        return [self._collector.get_state()]

    def set_state(self, states: list[State]) -> None:
        self._collector.set_state(states[0])


class ActorSource:
    """`env` holds an `ActorEnvs`. Each actor gets a copy of `model`, and a collector from `make`."""

    def __init__(self, env: Any, model: Any, make: Callable[..., Any]) -> None:
        self._links, self._shares, self._normalizer = env.unwrapped.links, env.unwrapped.shares, find_normalizer(env)
        self._model, self._make, self._weights = model, make, WeightVector(model.policy)
        self.first_envs = [share.start for share in self._shares]

    def open(self, gives_infos: bool, notes_steps: bool) -> None:
        arguments = self._model._maker(), self._make, self._statistics(), gives_infos, notes_steps
        ask_each(self._links, "hire", [arguments] * len(self._links))

    def begin(self, obs: Any, seed: list[int]) -> None:
        tell_all(self._links, "begin", seed, self._statistics())

    def order(self, settings: Mapping[str, Any]) -> Reports:
        """An array among the settings has a row for each env."""
        updates_statistics = self._normalizer is not None and self._normalizer.training
        tell_all(self._links, "adopt", self._weights.read(), self._statistics(), updates_statistics)
        answers = [
            link.ask("collect", {name: x[share] if isinstance(x, np.ndarray) else x for name, x in settings.items()})
            for link, share in zip(self._links, self._shares, strict=True)
        ]
        return functools.cache(lambda: [answer() for answer in answers])

    def absorb(self, reports: list[State], experience: Any) -> None:
        """Add what the actors' normalisers have seen to the learner's."""
        if self._normalizer is None:
            return
        if hasattr(experience, "statistics"):  # those to which a solved task goes back
            experience.statistics = self._statistics()["observations"]
        for report in reports:
            self._normalizer._add_change(*report["statistics"])

    def get_state(self) -> list[State]:
        return ask_each(self._links, "get_state")

    def set_state(self, states: list[State]) -> None:
        ask_each(self._links, "set_state", [(state,) for state in states])

    def _statistics(self) -> Any:
        return self._normalizer and self._normalizer._get_statistics()
