"""Record the return, length and time of each episode."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from baselines._arguments import PathLike
from baselines._envs.old_protocol import as_gymnasium_env
from baselines._envs.slips import is_regular, plain_reset, plain_step
from baselines._envs.true_returns import TRUE_RETURN
from baselines._errors import UsageError
from baselines._logs.cells import to_cell, to_comment
from baselines._logs.files import MONITOR_FORMAT_VERSION, files_in
from baselines._logs.table_file import TableFile
from baselines._logs.tables import MONITOR_COLUMNS, parse_comment

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["LoadMonitorResultsError", "Monitor", "ResultsWriter", "get_monitor_files", "load_results"]

_EPISODE_LISTS = ("episode_rewards", "episode_lengths", "episode_times")


class Monitor(gymnasium.Wrapper):
    """At each episode's end, sets `info["episode"]` to its return `r`, length `l` and time `t`, and writes a row.

    Args:
        env: A Gymnasium env, or one in the old `gym` protocol.
        filename: None for no file, a folder (for monitor.csv in it), or a prefix (for <prefix>.monitor.csv).
        allow_early_resets: Whether `reset` may cut an episode short. Such an episode is not recorded.
        reset_keywords: Keys of `reset`'s options (or its keywords) to record with the episode.
        info_keywords: Keys of the episode's last info to record.
    """

    EXT = "monitor.csv"
    _mends_slips = True

    def __init__(
        self,
        env: Any,
        filename: PathLike | None,
        allow_early_resets: bool = False,
        reset_keywords: Sequence[str] = (),
        info_keywords: Sequence[str] = (),
    ) -> None:
        super().__init__(as_gymnasium_env(env))
        self.tstart = time.time()
        self.allow_early_resets = allow_early_resets
        self.reset_keywords = _extra_columns("reset_keywords", reset_keywords)
        self.info_keywords = _extra_columns("info_keywords", info_keywords)
        self.results_writer = None
        if filename:
            spec = getattr(getattr(env, "unwrapped", env), "spec", None)
            header = {"t_start": self.tstart, "env_id": getattr(spec, "id", None)}
            self.results_writer = ResultsWriter(filename, header, self.reset_keywords + self.info_keywords)
        self.needs_reset = True
        self.episode_rewards: list[float] = []
        self.episode_lengths: list[int] = []
        self.episode_times: list[float] = []
        self.total_steps = 0
        self._reset_values: dict[str, Any] = {}
        self._return = 0.0
        self._length = 0

    def reset(self, *, seed: int | None = None, options: Any = None, **keywords: Any) -> tuple[Any, Any]:
        if self._length and not (self.needs_reset or self.allow_early_resets):
            raise RuntimeError(
                "reset() was called before the episode ended. To allow that, pass allow_early_resets=True to Monitor."
            )
        if keywords:
            options = {**(options or {}), **keywords}
        for key in self.reset_keywords:
            if key not in (options or {}):
                raise ValueError(f"Monitor records {key!r} at each reset. Call reset(options={{{key!r}: ...}}).")
            self._reset_values[key] = options[key]
        self._return, self._length, self.needs_reset = 0.0, 0, False
        return plain_reset(self.env, seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self.needs_reset:
            raise RuntimeError("step() was called with no episode under way. Call reset() first.")
        result = self.env.step(action)
        try:
            obs, reward, terminated, truncated, info = result
            is_over = terminated or truncated
            self._return += float(reward)
        except (TypeError, ValueError):
            obs, reward, terminated, truncated, info = plain_step(result, self.env)
            is_over = terminated or truncated
            self._return += reward
        self._length += 1
        self.total_steps += 1
        if is_over and not is_regular(result):
            obs, reward, terminated, truncated, info = plain_step(result, self.env)
            is_over = terminated or truncated
        if is_over:
            info = {**info, "episode": self._finish_episode(info)}
        return obs, reward, terminated, truncated, info

    def close(self) -> None:
        if self.results_writer:
            self.results_writer.close()
        super().close()

    def get_total_steps(self) -> int:
        return self.total_steps

    def get_episode_rewards(self) -> list[float]:
        return self.episode_rewards

    def get_episode_lengths(self) -> list[int]:
        return self.episode_lengths

    def get_episode_times(self) -> list[float]:
        return self.episode_times

    @contextlib.contextmanager
    def _muted(self) -> Iterator[None]:
        """For steps that only repeat earlier ones, and must not be written twice."""
        writer, self.results_writer = self.results_writer, None
        try:
            yield
        finally:
            self.results_writer = writer

    def _get_totals(self) -> dict[str, Any]:
        lists = {name: np.array(getattr(self, name)) for name in _EPISODE_LISTS}
        return {"total_steps": self.total_steps, **lists}

    def _set_totals(self, totals: Mapping[str, Any]) -> None:
        self.total_steps = totals["total_steps"]
        for name in _EPISODE_LISTS:
            setattr(self, name, totals[name].tolist())

    def _finish_episode(self, info: Mapping[str, Any]) -> dict[str, Any]:
        self.needs_reset = True
        episode = _episode(self._return, self._length, self.tstart, info, self.info_keywords) | self._reset_values
        self.episode_rewards.append(info.get(TRUE_RETURN, self._return))
        self.episode_lengths.append(self._length)
        self.episode_times.append(episode["t"])
        if self.results_writer:
            self.results_writer.write_row(episode)
        return episode


class ResultsWriter:
    """Writes a monitor file: a comment line with `header`, the column names, and a row for each episode."""

    def __init__(
        self, filename: PathLike, header: str | Mapping[str, Any] = "", extra_keys: Sequence[str] = ()
    ) -> None:
        path = os.path.expanduser(filename)
        if not path.endswith(Monitor.EXT):
            is_folder = os.path.isdir(path) or path.endswith(("/", os.sep))
            path = os.path.join(path, Monitor.EXT) if is_folder else f"{path}.{Monitor.EXT}"
        self._start_time = None
        if isinstance(header, Mapping):
            self._start_time, header = header.get("t_start"), {**header, "format_version": MONITOR_FORMAT_VERSION}
        comment = to_comment(header)
        self._keys = (*MONITOR_COLUMNS, *_extra_columns("extra_keys", extra_keys))
        self._table = TableFile(path, comment, [str(key) for key in self._keys], is_one_of_many=True)
        self.path = str(self._table.log.path)
        self._comment, self._head_start = comment, 0.0
        """The file's own comment, and how much earlier its clock started than this writer's, as in a resumed run."""

    def write_row(self, epinfo: Mapping[str, Any]) -> None:
        self._table.claim()
        if self._comment != self._table.comment:
            self._comment, self._head_start = self._table.comment, 0.0
            with contextlib.suppress(KeyError, TypeError):
                self._head_start = self._start_time - parse_comment(self._comment)["t_start"]
        if self._head_start and "t" in epinfo:
            epinfo = {**epinfo, "t": round(epinfo["t"] + self._head_start, 6)}
        self._table.write_row({str(key): to_cell(epinfo.get(key)) for key in self._keys})

    def close(self) -> None:
        self._table.log.close()


class LoadMonitorResultsError(UsageError):
    """A folder has no monitor file that can be read."""


def get_monitor_files(dir: PathLike) -> list[str]:
    """The paths of the `*monitor.csv` files in a folder."""
    return [str(file) for file in files_in(dir) if file.name.lower().endswith(Monitor.EXT)]


def load_results(dir: PathLike) -> "pd.DataFrame":
    """The episodes of a folder's `*monitor.csv` and `*monitor.json` files, in the order in which they ended.

    `t` counts from the earliest file's start, `index` is an episode's place in its own file, and the table's
    attribute `headers` lists the files' headers. A file that can't be read is left out with a warning.
    """
    from baselines._logs.episodes import load_episodes  # pandas is slow to import

    try:
        return load_episodes(dir)
    except UsageError as error:
        raise LoadMonitorResultsError(str(error)) from None


def _extra_columns(option: str, keys: Sequence[str]) -> tuple[str, ...]:
    if isinstance(keys, str):
        raise UsageError(f"{option} must be a list of keys. Write [{keys!r}].")
    unique = tuple(dict.fromkeys(keys))
    for key in unique:
        if key in MONITOR_COLUMNS:
            raise UsageError(f"{option} has {key!r}, which is one of a monitor's own columns. Rename that key.")
    return unique


def _episode(
    total_reward: float, length: int, start_time: float, info: Mapping[str, Any], keywords: Sequence[str]
) -> dict[str, Any]:
    total_reward = info.get(TRUE_RETURN, total_reward)
    episode = {"r": round(float(total_reward), 6), "l": int(length), "t": round(time.time() - start_time, 6)}
    for key in keywords:
        if key not in info:
            raise KeyError(f"The episode's last info has no {key!r}. Set it in the env, or drop it from info_keywords.")
        episode[key] = info[key]
    return episode
