"""`Monitor` for a whole vector env."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._arguments import PathLike
from baselines._recipe import EnvRecipe
from baselines._storage.state_file import State
from baselines.bench.monitor import ResultsWriter, _episode, _extra_columns
from baselines.common.vec_env._base import ONLY_RESET, Step
from baselines.common.vec_env.vec_env import VecEnv, VecEnvWrapper

__all__ = ["VecMonitor"]


class VecMonitor(VecEnvWrapper):
    """Sets `info["episode"]` as `Monitor` does, and writes the episodes of all envs to one file.

    `epret_buf` and `eplen_buf` hold the returns and lengths of the last `keep_buf` episodes.
    """

    def __init__(
        self, venv: VecEnv, filename: PathLike | None = None, keep_buf: int = 0, info_keywords: Sequence[str] = ()
    ) -> None:
        super().__init__(venv)
        self._unscaled = self.venv.unwrapped._unscaled_rewards
        self.tstart = time.time()
        self.info_keywords = _extra_columns("info_keywords", info_keywords)
        self.results_writer = None
        if filename:
            header = {"t_start": self.tstart, "env_id": getattr(getattr(venv, "spec", None), "id", None)}
            self.results_writer = ResultsWriter(filename, header, self.info_keywords)
        self.eprets = np.zeros(self.num_envs)
        self.eplens = np.zeros(self.num_envs, np.int64)
        self.epcount = 0
        self.epret_buf: deque[float] = deque(maxlen=keep_buf)
        self.eplen_buf: deque[int] = deque(maxlen=keep_buf)

    def reset(self, seed: int | None = None) -> Any:
        self.eprets[:], self.eplens[:] = 0, 0
        return super().reset(seed)

    def step_wait(self) -> Step:
        obs, rewards, dones, infos = self.venv.step_wait()
        self.eprets += self._true_rewards(rewards)
        self.eplens += 1
        infos = list(infos)
        for index in np.asarray(dones).nonzero()[0].tolist():
            if ONLY_RESET in infos[index]:
                self.eprets[index], self.eplens[index] = 0, 0
            else:
                infos[index] = self._report(index, infos[index])
        return obs, rewards, dones, infos

    def get_state(self) -> State:
        kept = {"last_returns": list(self.epret_buf), "last_lengths": list(self.eplen_buf)}
        return {"returns": self.eprets.copy(), "lengths": self.eplens.copy(), "count": self.epcount, **kept}

    def set_state(self, state: State) -> None:
        self.eprets[:], self.eplens[:], self.epcount = state["returns"], state["lengths"], state["count"]
        self.epret_buf = deque(state["last_returns"], self.epret_buf.maxlen)
        self.eplen_buf = deque(state["last_lengths"], self.eplen_buf.maxlen)

    def close_extras(self) -> None:
        if self.results_writer:
            self.results_writer.close()

    def _true_rewards(self, rewards: np.ndarray) -> np.ndarray:
        unscaled = self._unscaled()
        return rewards if unscaled is None else unscaled

    def _report(self, index: int, info: dict[str, Any]) -> dict[str, Any]:
        episode = _episode(self.eprets[index], self.eplens[index], self.tstart, info, self.info_keywords)
        self.eprets[index], self.eplens[index] = 0, 0
        self.epcount += 1
        self.epret_buf.append(episode["r"])
        self.eplen_buf.append(episode["l"])
        if self.results_writer:
            self.results_writer.write_row(episode)
        return {**info, "episode": episode}

    def _recipe(self) -> EnvRecipe | None:
        return self.venv._recipe()

    def _monitor_files(self) -> list[str | None]:
        return [self.results_writer.path if self.results_writer else None, *self.venv._monitor_files()]
