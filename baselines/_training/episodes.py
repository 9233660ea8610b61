"""The statistics of finished episodes over all ranks."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from baselines._mpi.communicator import Communicator
from baselines._storage.locks import is_in_use
from baselines._storage.roster import names_on_rosters
from baselines._storage.state_file import State
from baselines._training.infos import is_success, storable_part
from baselines.bench.monitor import ResultsWriter
from baselines.common.vec_env import VecEnv


class Episode(NamedTuple):
    """A training episode that has ended."""

    step: int
    """Its env's step count when it ended, which orders the episodes of different ranks."""
    total_reward: float
    length: int
    end_time: float
    info: Mapping[str, Any] = MappingProxyType({})
    """That of its last step."""
    env_index: int = 0
    rank: int = 0


class EpisodeStatistics:
    """Means over the last `window` episodes, which are NaN until there is one."""

    def __init__(self, communicator: Communicator, window: int = 100) -> None:
        self._communicator = communicator
        self.returns: deque[float] = deque(maxlen=window)
        self._lengths: deque[int] = deque(maxlen=window)
        self._successes: deque[bool] = deque(maxlen=window)
        self._has_successes = False
        self.latest: list[Episode] = []
        """Those of all ranks that ended in the present update."""
        self._writer: ResultsWriter | None = None
        self._start_time = time.time()
        self.count = 0
        self.mean_return = self.mean_length = math.nan

    def ensure_monitor_file(self, env: VecEnv, folder: Path, cleanup: contextlib.ExitStack) -> None:
        """Write this rank's episodes to the run's folder, unless the env's own monitors do."""
        path = folder / f"{self._communicator.rank}.0.monitor.csv"
        is_monitored = any(Path(file).resolve().parent == folder.resolve() for file in env._monitor_files() if file)
        if not (is_monitored or is_in_use(path) or path.name in names_on_rosters(folder)):
            env_id = getattr(getattr(env, "spec", None), "id", None)
            self._writer = ResultsWriter(path, {"t_start": self._start_time, "env_id": env_id})
            cleanup.callback(self._writer.close)

    def add(self, episodes: list[Episode]) -> None:
        """All ranks call this together, each with its own episodes."""
        if self._writer is not None:
            for _, total_reward, length, end_time, *_ in episodes:
                self._writer.write_row({"r": total_reward, "l": length, "t": round(end_time - self._start_time, 6)})
        if (ranks := self._communicator).size > 1:
            episodes = [episode._replace(info=storable_part(episode.info), rank=ranks.rank) for episode in episodes]
        everyone = [episode for of_rank in ranks.gather(episodes) for episode in of_rank]
        if not everyone:
            return
        for episode in sorted(everyone, key=lambda episode: episode.step):
            self.returns.append(episode.total_reward)
            self._lengths.append(episode.length)
            success = is_success(episode.info)
            self._successes.append(bool(success))  # an env may only speak up when it succeeds
            self._has_successes |= success is not None
            self.latest.append(episode)
        self.count += len(everyone)
        self._take_means()

    @property
    def success_rate(self) -> float | None:
        """None until an episode's last info has had is_success or success."""
        return sum(self._successes) / len(self._successes) if self._has_successes else None

    @property
    def monitor_file(self) -> str | None:
        return self._writer.path if self._writer else None

    def get_state(self) -> State:
        successes = {"successes": list(self._successes), "has_successes": self._has_successes}
        return {"returns": list(self.returns), "lengths": list(self._lengths), "count": self.count, **successes}

    def set_state(self, state: State) -> None:
        self.returns.extend(state["returns"])
        self._lengths.extend(state["lengths"])
        self._successes.extend(state.get("successes", ()))
        self.count, self._has_successes = state["count"], state.get("has_successes", False)
        self._take_means()

    def _take_means(self) -> None:
        if self.returns:
            self.mean_return = sum(self.returns) / len(self.returns)
            self.mean_length = sum(self._lengths) / len(self._lengths)
