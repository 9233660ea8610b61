"""Which of a folder's progress files are runs. `logger.configure(log_suffix=...)` can put several in one."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from baselines._errors import UsageError
from baselines._logs.files import files_in, is_monitor_file, read_text, warn
from baselines._logs.tables import PROGRESS_KEYS

_PROGRESS_FILE = re.compile(r"progress(.*)\.(csv|json)", re.IGNORECASE)
_OTHER_RANK = re.compile(r"-rank(?!000)\d{3}")
# What file managers, browsers, Jupyter and people add to a name. In most languages it starts with a space.
_MARK_OF_A_COPY = re.compile(r"[\s(]|[-_.]?(copy|backup|bak|old|orig|sync-conflict)(?![a-z])", re.IGNORECASE)


class RunPlace(NamedTuple):
    folder: str
    progress_files: tuple[Path, ...] = ()
    """CSV before JSON."""
    suffix: str = ""
    """Empty for the run that the folder's monitor files and metadata are of."""

    @property
    def path(self) -> str:
        """What tells it from other runs: `runs/a` and `-run1` give `runs/a-run1`."""
        return os.path.abspath(self.folder) + self.suffix if self.suffix else self.folder


def progress_suffix(name: str) -> str | None:
    """None unless it names a progress file of rank 0."""
    match = _PROGRESS_FILE.fullmatch(name)
    return match[1] if match and not (_OTHER_RANK.search(name) or is_monitor_file(name)) else None


def runs_in(folder: str) -> list[RunPlace]:
    files, by_suffix = files_in(folder), defaultdict[str, tuple[Path, ...]](tuple)
    for file in sorted(files, key=lambda file: file.suffix.lower()):
        if (suffix := progress_suffix(file.name)) is not None:
            by_suffix[suffix] += (file,)
    logs: dict[str, tuple[Path, ...]] = {}
    for suffix, group in sorted(by_suffix.items()):  # an original comes before its copies
        if original := next((kept[0] for kept in logs.values() if _is_copy(group[0], kept[0])), None):
            warn(f"{group[0]} looks like a copy of {original.name}, so it is left out. Give a run its own folder.")
        else:
            logs[suffix] = group
    if len(logs) < 2:
        return [RunPlace(folder, next(iter(logs.values()), ()))]
    runs = [RunPlace(folder, group, suffix) for suffix, group in logs.items()]
    if "" not in logs and any(map(is_monitor_file, files)):
        if not any(key in _text(run.progress_files[0]) for run in runs for key in PROGRESS_KEYS["return"]):
            return [RunPlace(folder), *runs]
        warn(
            f"{folder} holds {len(runs)} runs, and nothing tells which of them its monitor files and metadata are of. "
            "Only the progress files are read. Give each run its own folder."
        )
    return runs


def _is_copy(file: Path, original: Path) -> bool:
    """Its name goes on from the original's. Under an unknown mark, the original has to start with all its rows."""
    if not file.stem.lower().startswith(original.stem.lower()):
        return False
    if _MARK_OF_A_COPY.match(file.stem, len(original.stem)):
        return True
    return (text := _text(file)).count("\n") > 1 and _text(original).startswith(text)


def _text(file: Path) -> str:
    try:
        return read_text(file)
    except UsageError:  # reported when its rows are read
        return ""
