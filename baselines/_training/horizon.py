"""A preset's gamma, for episodes that a time limit keeps short.

If the horizon 1 / (1 - gamma) is longer than an episode, most of a return is the value of states beyond the limit. No
step corrects those values, so they lure a policy away, or feed on each other until they diverge.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from baselines._algorithms import Algorithm
from baselines._entrance.spec import step_limit
from baselines._envs.ids import preset_family
from baselines._envs.time_limits import stated_limit
from baselines._storage.state_file import State
from baselines._training.episodes import Episode
from baselines.common.vec_env import VecEnv

_LONG, _VERY_SHORT, _LOWEST_GAMMA = 100, 50, 0.9
_IN_A_ROW = 3  # truncations of one length, which tell a limit from a fall off the map


def longest_limit(env: VecEnv) -> int:
    """Among those that its envs state, or 0."""
    try:
        limits = env.unwrapped._apply(stated_limit, list(range(env.unwrapped.num_envs)))
    except NotImplementedError:
        limits = [step_limit(env)]
    return max(limit or 0 for limit in limits)


class Horizon:
    """`limit` is the env's time limit, or 0. Unless the run `bootstraps` there, gamma stays as it is."""

    def __init__(self, limit: int, bootstraps: bool, notices: list[str], is_game: bool = False) -> None:
        self._limit, self._bootstraps, self._notices, self._is_game = limit, bootstraps, notices, is_game
        self._highest_kept, self._has_lowered = 0.0, False
        self._truncations: deque[int] = deque(maxlen=_IN_A_ROW)

    def fit(self, algorithm: Algorithm, family: str, preset: Mapping[str, Any], given: Collection[str]) -> State:
        """What goes on top of `preset`. That of a known family was tuned on its episodes, and stays."""
        offered = getattr(algorithm.presets, "__all__", ())
        is_open = offered and "gamma" in algorithm.options and "gamma" not in given and not algorithm.is_offline
        if not (is_open and self._bootstraps and preset_family(family, offered) == "other"):
            return {}
        if (usual := preset.get("gamma", algorithm.options["gamma"].default)) in (None, 1):
            return {}
        if not 0 < self._limit < _LONG or (gamma := _gamma_for(self._limit)) >= usual:
            self._highest_kept = max(self._highest_kept, usual)
            return {}
        if not self._has_lowered:
            self._notices.append(f"The time limit is {self._limit} steps, so gamma is {gamma} instead of {usual}.")
        self._has_lowered = True
        return {"gamma": gamma}

    def warnings(self, episodes: Iterable[Episode]) -> Iterator[str]:
        """One at most in a run, if its episodes contradict the limit."""
        for episode in episodes if self._highest_kept or self._has_lowered else ():
            if warning := self._contradiction(episode.length, bool(episode.info.get("TimeLimit.truncated"))):
                self._highest_kept, self._has_lowered = 0.0, False
                yield warning

    def _contradiction(self, length: int, is_truncated: bool) -> str | None:
        # A turn-based game's length counts the moves of all agents.
        if self._has_lowered and length > 2 * self._limit and not self._is_game:
            return (
                f"Warning: an episode lasted {length:,} steps, but gamma was lowered for the env's stated limit of "
                f"{self._limit}. Set gamma yourself, such as to 0.99."
            )
        if is_truncated:
            self._truncations.append(length)
        is_limit = self._truncations.count(length) == _IN_A_ROW
        if is_limit and length < _VERY_SHORT and _gamma_for(2 * length) < self._highest_kept:
            return (
                f"Warning: episodes are truncated after {length} steps. A gamma of {self._highest_kept} looks much "
                "further ahead, so learning may fail. Start anew with the env's attribute max_episode_steps set, or "
                f"set gamma to {_gamma_for(length)}."
            )
        return None


def _gamma_for(limit: int) -> float:
    return max(round(1 - 1 / limit, 3), _LOWEST_GAMMA)
