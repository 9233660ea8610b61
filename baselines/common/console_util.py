"""Tables, colours and commands for scripts in a terminal."""

import contextlib
import contextvars
import os
import shlex
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from baselines._arguments import PathLike
from baselines._errors import UsageError, suggest

__all__ = ["ccap", "colorize", "fmt_item", "fmt_row", "get_git_commit", "get_git_commit_message", "print_cmd", "timed"]

_Command: TypeAlias = PathLike | Sequence[Any]

_COLORS = {
    "gray": "30",
    "red": "31",
    "green": "32",
    "yellow": "33",
    "blue": "34",
    "magenta": "35",
    "cyan": "36",
    "white": "37",
    "crimson": "38;5;161",
}
_timed_depth = contextvars.ContextVar("timed_depth", default=0)


def fmt_item(x: Any, l: int) -> str:  # noqa: E741
    """`x` right-aligned in `l` columns. Floats get five decimals, or an exponent outside 1e-4 to 1e4."""
    if isinstance(x, np.ndarray) and x.ndim == 0:
        x = x.item()
    if isinstance(x, float | np.floating):
        x = format(float(x), "7.5f" if x == 0 or 1e-4 <= abs(float(x)) <= 1e4 else "7.2e")
    return str(x).rjust(l)


def fmt_row(width: int, row: Iterable[Any], header: bool = False) -> str:
    """A table's row, which is underlined if it is the `header`."""
    line = " | ".join(fmt_item(item, width) for item in row)
    return f"{line}\n{'-' * len(line)}" if header else line


def colorize(string: str, color: str = "green", bold: bool = False, highlight: bool = False) -> str:
    """`string` between ANSI codes. `highlight` colours the background instead of the letters."""
    if color not in _COLORS:
        raise UsageError(f"There is no color {color!r}. {suggest(str(color), _COLORS)}")
    code = "4" + _COLORS[color][1:] if highlight else _COLORS[color]
    return f"\x1b[{code}{';1' if bold else ''}m{string}\x1b[0m"


@contextlib.contextmanager
def timed(msg: str) -> Iterator[None]:
    """Print `msg`, and after the block how long it took. Nested blocks are indented."""
    indent = "\t" * _timed_depth.get()
    print(colorize(f"{indent}=: {msg}", "magenta"), flush=True)
    outer = _timed_depth.set(len(indent) + 1)
    start = time.perf_counter()
    try:
        yield
    finally:
        _timed_depth.reset(outer)
    print(colorize(f"{indent}done in {time.perf_counter() - start:.3f} seconds", "magenta"))


def print_cmd(cmd: _Command, dry: bool = False) -> None:
    """Print a command. A list is quoted, so that a POSIX shell would read the same arguments from the line."""
    print(colorize(f"{'DRY' if dry else 'CMD'}: {_as_line(cmd)}"), flush=True)


def ccap(cmd: _Command, dry: bool = False, env: Mapping[str, str] | None = None, **kwargs: Any) -> None:
    """Print a command and, unless `dry`, run it with `subprocess.check_call`, which takes the keywords.

    The items of a list reach the program as they are, even with `shell=True`.
    """
    print_cmd(cmd, dry)
    if not dry:
        subprocess.check_call(_as_line(cmd) if kwargs.get("shell") else _as_words(cmd), env=env, **kwargs)


def get_git_commit(cwd: PathLike | None = None) -> str:
    """The short hash of the commit that is checked out."""
    return _describe_head("%h", cwd)


def get_git_commit_message(cwd: PathLike | None = None) -> str:
    return _describe_head("%B", cwd)


def _as_words(cmd: _Command) -> list[str]:
    words = [cmd] if isinstance(cmd, str | os.PathLike) else cmd
    return [os.fsdecode(word) if isinstance(word, bytes | os.PathLike) else str(word) for word in words]


def _as_line(cmd: _Command) -> str:
    return cmd if isinstance(cmd, str) else shlex.join(_as_words(cmd))


def _describe_head(placeholder: str, cwd: PathLike | None) -> str:
    command = ["git", "log", "-1", "--no-show-signature", "--encoding=UTF-8", f"--format={placeholder}"]
    try:
        result = subprocess.run(command, cwd=cwd, capture_output=True, check=True, encoding="utf-8", errors="replace")
    except (OSError, subprocess.CalledProcessError) as error:
        cause = str(getattr(error, "stderr", error)).strip()
        raise UsageError(
            f"Can't read a commit in {cwd or os.getcwd()} ({cause}). Check that git is installed and that cwd is in "
            "a repository."
        ) from error
    return result.stdout.strip()
