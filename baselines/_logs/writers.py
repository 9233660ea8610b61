"""The logger's output formats."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from baselines._arguments import PathLike
from baselines._logs.cells import plain_value, to_cell, to_json
from baselines._logs.table_file import TableFile, prepare_to_continue
from baselines._storage.log_file import LogFile


class KVWriter:
    """An output for rows of keys and values."""

    def writekvs(self, kvs: Mapping[str, Any]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Release what the output holds."""


class SeqWriter:
    """An output for lines of text."""

    def writeseq(self, seq: Iterable[str]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Release what the output holds."""


@dataclass(frozen=True)
class TrackedRun:
    """What an output may know of a training run."""

    folder: Path
    settings: Mapping[str, bool | int | float | str]
    """With no secrets."""
    key: str
    """Letters and digits that stay the same across resumes."""
    is_resumed: bool
    steps: Callable[[], int]
    attachments: Callable[[Path], list[Path]]
    """Copies the finished model and its config into an empty folder, without their secrets."""
    warn: Callable[[str], None]


class RunWriter(KVWriter):
    """An output whose axis counts the dumps from 1, or during a training run its steps."""

    def _begin_run(self, run: TrackedRun) -> None:
        raise NotImplementedError

    def _end_run(self, ended: str, is_urgent: bool) -> None:
        """`ended` is as in metadata.json."""
        raise NotImplementedError


class HumanOutputFormat(KVWriter, SeqWriter):
    """Two-column tables and messages, to a path or an open file. None follows `sys.stdout`."""

    def __init__(self, filename_or_file: PathLike | TextIO | None) -> None:
        self._stream: Any = filename_or_file if hasattr(filename_or_file, "write") else None
        self._log: LogFile | None = None
        self._shows_tables = True
        self._fault: OSError | None = None
        if self._stream is None and filename_or_file is not None:
            self._log = LogFile(filename_or_file)  # type: ignore[arg-type]

    def writekvs(self, kvs: Mapping[str, Any]) -> None:
        if not (kvs and self._shows_tables):
            return
        rows = [(_shorten(str(key)), _shorten(_show(value))) for key, value in kvs.items()]
        rows.sort(key=lambda row: row[0].lower())
        key_width, value_width = (max(map(len, column)) for column in zip(*rows, strict=True))
        rule = "-" * (key_width + value_width + 7)
        lines = [f"| {key:<{key_width}} | {value:<{value_width}} |" for key, value in rows]
        self._write("\n".join([rule, *lines, rule, ""]))

    def writeseq(self, seq: Iterable[str]) -> None:
        line = " ".join(seq) + "\n"
        self._write(line)
        if self._fault is not None:
            with contextlib.suppress(OSError):
                print(line, end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._log:
            self._log.close()

    @property
    def _is_console(self) -> bool:
        return self._log is None and self._stream in (None, sys.stdout)

    def _write(self, text: str) -> None:
        if self._log:
            self._log.write(text)
            return
        try:
            print(text, end="", file=self._stream or sys.stdout, flush=True)
        except OSError as error:
            if not self._is_console:
                raise
            self._fault = error  # a closed terminal or pipe mustn't cost the log files their row


class MessageOutput(SeqWriter):
    """Messages to the standard output, without tables."""

    def writeseq(self, seq: Iterable[str]) -> None:
        HumanOutputFormat(None).writeseq(seq)


class JSONOutputFormat(KVWriter):
    """One JSON object a line."""

    def __init__(self, filename: PathLike) -> None:
        self._log = LogFile(filename, prepare=prepare_to_continue)

    def writekvs(self, kvs: Mapping[str, Any]) -> None:
        self._log.write(to_json(kvs) + "\n")

    def close(self) -> None:
        self._log.close()


class CSVOutputFormat(KVWriter):
    """One row a dump. New keys become new columns, which are empty in the earlier rows."""

    def __init__(self, filename: PathLike) -> None:
        self._table = TableFile(filename)

    @property
    def keys(self) -> list[str]:
        return self._table.keys

    def writekvs(self, kvs: Mapping[str, Any]) -> None:
        if not kvs:
            return
        cells = {str(key): to_cell(value) for key, value in kvs.items()}
        if not any(cells.values()):  # readers skip blank rows
            cells = dict.fromkeys(cells, "nan")
        if self.keys and self._table.log.is_empty():  # the file has been moved or deleted
            self._table.log.rewrite("")
        self._table.write_row(cells)

    def close(self) -> None:
        self._table.log.close()


def _show(value: Any) -> str:
    value = plain_value(value)
    return f"{value:<8.3g}" if isinstance(value, int | float) else str(value)


def _shorten(cell: str) -> str:
    return cell if len(cell) <= 30 else cell[:27] + "..."
