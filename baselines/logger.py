"""Log messages and rows of key-value pairs to the terminal and to files.

logger.configure("runs/demo")
logger.logkv("return", 12.5)
logger.dumpkvs()
"""

import functools
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any, ClassVar, ParamSpec, TypeVar

from baselines._arguments import PathLike
from baselines._logs.events import TensorBoardOutputFormat
from baselines._logs.formats import chosen_formats, make_output_format, open_outputs
from baselines._logs.readers import read_csv, read_json, read_tb
from baselines._logs.trackers import TRACKERS
from baselines._logs.writers import (
    CSVOutputFormat,
    HumanOutputFormat,
    JSONOutputFormat,
    KVWriter,
    MessageOutput,
    SeqWriter,
)
from baselines._mpi.launcher import launcher_rank
from baselines.common.mpi_util import mpi_weighted_mean

__all__ = [
    "DEBUG",
    "DISABLED",
    "ERROR",
    "INFO",
    "WARN",
    "CSVOutputFormat",
    "HumanOutputFormat",
    "JSONOutputFormat",
    "KVWriter",
    "Logger",
    "SeqWriter",
    "TensorBoardOutputFormat",
    "configure",
    "debug",
    "dump_tabular",
    "dumpkvs",
    "error",
    "get_current",
    "get_dir",
    "getkvs",
    "info",
    "log",
    "logkv",
    "logkv_mean",
    "logkvs",
    "make_output_format",
    "profile",
    "profile_kv",
    "read_csv",
    "read_json",
    "read_tb",
    "record_tabular",
    "reset",
    "scoped_configure",
    "set_comm",
    "set_level",
    "warn",
]

DEBUG, INFO, WARN, ERROR, DISABLED = 10, 20, 30, 40, 50

_P = ParamSpec("_P")
_R = TypeVar("_R")


class Logger:
    """Collects a row of values and hands it, and messages, to its outputs."""

    DEFAULT: ClassVar["Logger | None"] = None
    CURRENT: ClassVar["Logger | None"] = None

    def __init__(self, dir: str | None, output_formats: Sequence[Any], comm: Any = None) -> None:
        self.dir = dir
        self.output_formats = list(output_formats)
        self.comm = comm
        self.level = INFO
        self._is_temporary = False
        self._formats: list[str] = []
        self._guests: list[Any] = []
        """Those of the outputs that belong to another logger."""
        self.name2val: dict[str, Any] = defaultdict(float)
        self.name2cnt: dict[str, int] = defaultdict(int)

    def logkv(self, key: str, val: Any) -> None:
        self.name2val[key] = val
        self.name2cnt.pop(key, None)

    def logkv_mean(self, key: str, val: Any) -> None:
        count = self.name2cnt[key]
        self.name2val[key] = ((self.name2val[key] * count if count else 0.0) + val) / (count + 1)
        self.name2cnt[key] = count + 1

    def dumpkvs(self) -> dict[str, Any]:
        row = dict(self.name2val)
        if self.comm is not None:
            texts = {key: value for key, value in row.items() if isinstance(value, str)}
            counted = {key: (value, self.name2cnt.get(key, 1)) for key, value in row.items() if key not in texts}
            means = mpi_weighted_mean(self.comm, counted)
            row = texts | means if self.comm.Get_rank() == 0 else {}
        self.name2val.clear()
        self.name2cnt.clear()
        if row and self.level < DISABLED:
            for output in self.output_formats:
                if isinstance(output, KVWriter):
                    output.writekvs(row)
        return row

    def log(self, *args: Any, level: int = INFO) -> None:
        if level >= self.level:
            for output in self.output_formats:
                if isinstance(output, SeqWriter):
                    output.writeseq([str(arg) for arg in args])

    def set_level(self, level: int) -> None:
        self.level = level

    def set_comm(self, comm: Any) -> None:
        self.comm = comm

    def get_dir(self) -> str | None:
        return self.dir

    def close(self) -> None:
        for output in self.output_formats:
            if output not in self._guests:
                output.close()


_of_this_thread: ContextVar[Logger | None] = ContextVar("logger", default=None)


def _open_logger(
    dir: PathLike | None, format_strs: Sequence[str] | None, comm: Any, log_suffix: str, rank: int
) -> Logger:
    chosen = dir or os.getenv("OPENAI_LOGDIR")
    stamp = datetime.now().strftime("openai-%Y-%m-%d-%H-%M-%S-%f")
    folder = os.path.expanduser(chosen or os.path.join(tempfile.gettempdir(), stamp))
    outputs = open_outputs(folder, format_strs, log_suffix, rank)
    for output in outputs:
        # Not to log.txt: a first write would set aside the log that a resume goes on with.
        if isinstance(output, HumanOutputFormat) and output._is_console:
            output.writeseq(["Logging to", folder])
    opened = Logger(folder, outputs, comm)
    opened._is_temporary, opened._formats = not chosen, chosen_formats(format_strs, rank)
    return opened


@contextmanager
def _using(temporary: Logger) -> Iterator[None]:
    previous, Logger.CURRENT = Logger.CURRENT, temporary
    try:
        yield
    finally:
        temporary.close()
        Logger.CURRENT = previous


@contextmanager
def _in_this_thread(temporary: Logger) -> Iterator[None]:
    """Like `_using`, but runs in other threads keep their own loggers."""
    token = _of_this_thread.set(temporary)
    try:
        yield
    finally:
        temporary.close()
        _of_this_thread.reset(token)


def _of_run(folder: PathLike, is_root: bool, log_format: Sequence[str] | None) -> AbstractContextManager[None]:
    """A logger for a run's own folder. Whatever the user has set up gets its rows too."""
    outer, formats = _current_if_any(), chosen_formats(log_format, 0) if is_root else []
    guests = outer.output_formats if outer else []
    if outer is Logger.DEFAULT:  # nobody chose its formats
        guests = guests[len(outer._formats) :] if outer else []
    elif outer and is_root:
        wanted = dict.fromkeys(formats + (outer._formats if log_format is None else []))
        formats = [name for name in wanted if name != "stdout" and not (name in TRACKERS and name in outer._formats)]
    opened = _open_logger(folder, formats, None, "", 0)
    opened._guests, opened.level = list(guests), outer.level if outer else INFO
    opened.output_formats += guests
    if is_root and outer is Logger.DEFAULT and log_format is not None and "stdout" not in log_format:
        opened.output_formats.append(MessageOutput())
    return _in_this_thread(opened)


@contextmanager
def _with_formats(current: Logger, folder: str, names: Sequence[str]) -> Iterator[None]:
    """For a run in the logger's own folder: these formats for a while, and the outputs that the user made."""
    before, formats = current.output_formats, current._formats
    known = dict(zip(formats, before, strict=False))
    added = {name: make_output_format(name, folder) for name in names if name not in known}
    outputs: list[Any] = [(known | added)[name] for name in names] + before[len(formats) :]
    outputs += [MessageOutput()] if "stdout" in formats and "stdout" not in names else []
    current.output_formats, current._formats = outputs, list(names)
    try:
        yield
    finally:
        current.output_formats, current._formats = before, formats
        for output in added.values():
            output.close()


def _current_if_any() -> Logger | None:
    return _of_this_thread.get() or Logger.CURRENT


def _chosen_dir() -> str | None:
    """The folder that logs will go to, unless it is a temporary one that nobody asked for."""
    current = _current_if_any()
    if current is None:
        return os.getenv("OPENAI_LOGDIR") or None
    return None if current._is_temporary else current.dir


def configure(
    dir: PathLike | None = None, format_strs: Sequence[str] | None = None, comm: Any = None, log_suffix: str = ""
) -> None:
    """Send what is logged from now on to a folder.

    Args:
        dir: The folder. By default OPENAI_LOGDIR, or else a new temporary one.
        format_strs: Any of stdout, log, csv, json, tensorboard, wandb and mlflow. By default OPENAI_LOG_FORMAT
            (stdout,log,csv), and OPENAI_LOG_FORMAT_MPI (log) on ranks above 0.
        comm: An MPI communicator over which `dumpkvs` averages. All its ranks must then dump together.
        log_suffix: Goes before each file's extension.
    """
    Logger.CURRENT = _open_logger(dir, format_strs, comm, log_suffix, launcher_rank())


@contextmanager
def scoped_configure(
    dir: PathLike | None = None, format_strs: Sequence[str] | None = None, comm: Any = None
) -> Iterator[None]:
    """`configure` for the length of a `with` block."""
    with _using(_open_logger(dir, format_strs, comm, "", launcher_rank())):
        yield


def reset() -> None:
    """Close the configured logger and go back to the default one."""
    if Logger.CURRENT is not None and Logger.CURRENT is not Logger.DEFAULT:
        Logger.CURRENT.close()
        Logger.CURRENT = Logger.DEFAULT


def get_current() -> Logger:
    current = _current_if_any()
    if current is None:
        current = Logger.DEFAULT or _open_logger(None, None, None, "", launcher_rank())
        Logger.CURRENT = Logger.DEFAULT = current
    return current


def get_dir() -> str | None:
    return get_current().get_dir()


def set_level(level: int) -> None:
    get_current().set_level(level)


def set_comm(comm: Any) -> None:
    get_current().set_comm(comm)


def logkv(key: str, val: Any) -> None:
    """Set a value in the current row."""
    get_current().logkv(key, val)


def logkv_mean(key: str, val: Any) -> None:
    """Like `logkv`, but the row gets the mean of all values given since the last dump."""
    get_current().logkv_mean(key, val)


def logkvs(d: Mapping[str, Any]) -> None:
    for key, value in d.items():
        logkv(key, value)


def getkvs() -> dict[str, Any]:
    return get_current().name2val


def dumpkvs() -> dict[str, Any]:
    """Write the current row, start a new one, and return what was written."""
    return get_current().dumpkvs()


record_tabular = logkv
dump_tabular = dumpkvs


def log(*args: Any, level: int = INFO) -> None:
    get_current().log(*args, level=level)


def debug(*args: Any) -> None:
    log(*args, level=DEBUG)


def info(*args: Any) -> None:
    log(*args, level=INFO)


def warn(*args: Any) -> None:
    log(*args, level=WARN)


def error(*args: Any) -> None:
    log(*args, level=ERROR)


@contextmanager
def profile_kv(scopename: str) -> Iterator[None]:
    """Add the seconds that the block takes to the key `wait_<scopename>`."""
    start = time.perf_counter()
    try:
        yield
    finally:
        getkvs()[f"wait_{scopename}"] += time.perf_counter() - start


def profile(n: str) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """`profile_kv` as a decorator."""

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R]:
        @functools.wraps(function)
        def timed(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            with profile_kv(n):
                return function(*args, **kwargs)

        return timed

    return decorate
