"""A preset's gamma, for episodes that a time limit keeps short.

If the horizon 1 / (1 - gamma) is longer than an episode, most of a return is the value of states beyond the limit. No
step corrects those values, so they lure a policy away, or feed on each other until they diverge.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from baselines._algorithms import Algorithm
from baselines._envs.ids import preset_family
from baselines._storage.state_file import State
from baselines._training.episodes import Episode

_LONG, _VERY_SHORT, _LOWEST_GAMMA = 100, 50, 0.9


class Horizon:
    """`limit` is the env's time limit, if it states one. Unless the run `bootstraps` there, gamma stays as it is."""

    def __init__(self, limit: int | None, bootstraps: bool, notices: list[str]) -> None:
        self._limit, self._bootstraps, self._notices = limit, bootstraps, notices
        self._unfitted = 0.0
        """The highest gamma of a preset that had no limit to go by."""

    def fit(self, algorithm: Algorithm, family: str, preset: Mapping[str, Any], given: Collection[str]) -> State:
        """What goes on top of `preset`. That of a known family was tuned on its episodes, and stays."""
        offered = getattr(algorithm.presets, "__all__", ())
        is_open = offered and "gamma" in algorithm.options and "gamma" not in given and not algorithm.is_offline
        if not (is_open and self._bootstraps and preset_family(family, offered) == "other"):
            return {}
        if (usual := preset.get("gamma", algorithm.options["gamma"].default)) in (None, 1):
            return {}
        if self._limit is None:
            self._unfitted = max(self._unfitted, usual)
        elif self._limit < _LONG and (gamma := _gamma_for(self._limit)) < usual:
            if (notice := f"Episodes have a limit of {self._limit} steps, so gamma is {gamma}.") not in self._notices:
                self._notices.append(notice)
            return {"gamma": gamma}
        return {}

    def warnings(self, episodes: Iterable[Episode]) -> Iterator[str]:
        """One at most in a run, for a limit that only shows in its episodes."""
        for episode in episodes if self._unfitted else ():
            is_short = episode.length < _VERY_SHORT and _gamma_for(2 * episode.length) < self._unfitted
            if is_short and episode.info.get("TimeLimit.truncated"):
                self._unfitted = 0.0
                yield (
                    f"Warning: an episode was truncated after {episode.length} steps. If that is the env's time limit, "
                    f"set gamma to {_gamma_for(episode.length)}, or state the limit in its attribute max_episode_steps."
                )


def _gamma_for(limit: int) -> float:
    return max(round(1 - 1 / limit, 3), _LOWEST_GAMMA)
