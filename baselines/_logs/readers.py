"""What the logger wrote, as tables. pandas is slow to import, so each reader does that when it is called."""

from typing import TYPE_CHECKING

from baselines._arguments import PathLike
from baselines._logs.events import read_steps
from baselines._logs.tables import CsvFile, read_json_lines

if TYPE_CHECKING:
    import pandas as pd


def read_csv(fname: PathLike) -> "pd.DataFrame":
    """A progress.csv, with a row for each dump. Values that a dump lacks are NaN."""
    from baselines._logs.frames import frame_of_csv

    return frame_of_csv(CsvFile(fname)).reset_index(drop=True)


def read_json(fname: PathLike) -> "pd.DataFrame":
    """Like `read_csv`, for a progress.json."""
    from baselines._logs.frames import frame_of

    return frame_of(read_json_lines(fname))


def read_tb(path: PathLike) -> "pd.DataFrame":
    """Like `read_csv`, for an event file or a folder of them. A row's index is its step less 1."""
    from baselines._logs.frames import frame_of

    steps = read_steps(path)
    return frame_of(list(steps.values())).set_axis([step - 1 for step in steps]).sort_index(axis="columns")
