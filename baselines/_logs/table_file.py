"""Adding rows to a progress or monitor file."""

import csv
import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._logs.cells import cells_of_any_length, mark_text, to_line, unmark_text
from baselines._logs.files import warn
from baselines._logs.resaved import read_lines
from baselines._storage.atomic import write_text
from baselines._storage.log_file import LogFile
from baselines._storage.run_folder import set_aside


class TableFile:
    """A CSV file whose rows follow the columns that it has, which may be a resumed run's. A new key adds a column."""

    def __init__(
        self, path: PathLike, comment: str = "", keys: Sequence[str] = (), is_one_of_many: bool = False
    ) -> None:
        header = comment + _names_line(keys) if keys else ""
        self.log = LogFile(path, header, prepare_to_continue, is_one_of_many)
        self.comment = ""
        self.keys: list[str] = []
        self._opening = 0

    def claim(self) -> None:
        """Bring `comment` and `keys` up to date."""
        if (opening := self.log.claim()) != self._opening:
            self.comment, rows = self._read(1)
            self.keys = [unmark_text(name) for row in rows for name in row]
            self._opening = opening

    def write_row(self, cells: Mapping[str, str]) -> None:
        self.claim()
        if new_keys := sorted(cells.keys() - self.keys):
            padded = (to_line(row + [""] * len(new_keys)) for row in self._read(None)[1][1:])
            self.log.rewrite(self.comment + _names_line(self.keys + new_keys) + "".join(padded))
            self.keys += new_keys
        self.log.write(to_line([cells.get(key, "") for key in self.keys]))

    def _read(self, count: int | None) -> tuple[str, list[list[str]]]:
        with open(self.log.path, encoding="utf-8", errors="replace", newline="") as file, cells_of_any_length():
            comment = ""
            while (line := file.readline()).startswith("#"):
                comment += line
            return comment, list(itertools.islice(csv.reader(itertools.chain([line], file)), count))


def prepare_to_continue(path: Path) -> None:
    """Give a table the form in which we write it, so that new rows fit. One in another form is kept in .previous."""
    try:
        text = read_lines(path).text()
    except UsageError as error:
        warn(f"{error} The file is now in {set_aside(path.parent, [path])}, and a new one starts.")
        return
    if text.encode(errors="backslashreplace") != path.read_bytes():
        shelf = set_aside(path.parent, [path])
        write_text(path, text)
        warn(f"{path} is rewritten so that rows can be added. The file as it was is in {shelf}")


def _names_line(keys: Iterable[str]) -> str:
    return to_line(map(mark_text, keys))
