"""TensorBoard's event files, through the parts of `tensorboard` that don't import TensorFlow."""

import contextlib
import importlib
import math
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from baselines._arguments import PathLike
from baselines._errors import UsageError, import_extra
from baselines._logs.cells import plain_value, to_json
from baselines._logs.files import files_in, warn
from baselines._logs.tables import PROGRESS_KEYS
from baselines._logs.writers import RunWriter, TrackedRun
from baselines._storage.appending import Appender
from baselines._storage.atomic import replacing
from baselines._storage.locks import has_live_run, is_in_use, try_lock
from baselines._storage.run_folder import hidden_from_tensorboard, set_aside

_PREFIX, _SUFFIX = "events.out.tfevents.", ".baselines"


def import_tensorboard(module: str = "compat.proto.event_pb2") -> Any:
    import_extra("tensorboard", "tensorboard", "The tensorboard log format")
    return import_extra(f"tensorboard.{module}", "tensorboard", "The tensorboard log format")


class TensorBoardOutputFormat(RunWriter):
    """Numbers become scalars and all else text. `step` counts the dumps from 1, or a training run's steps."""

    def __init__(self, dir: PathLike) -> None:
        self._make_event = import_tensorboard().Event
        self._string_type = import_tensorboard("compat.proto.types_pb2").DT_STRING
        self._folder = Path(dir).expanduser().absolute()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._records: Any = None
        self.step = 1
        self._run: TrackedRun | None = None
        self._origin = 0
        """Where a run's step 0 lies. If one logger serves several runs, each follows the last."""

    def writekvs(self, kvs: Mapping[str, Any]) -> None:
        if self._run is not None:
            self.step = self._origin + self._run.steps()
        event = self._make_event(wall_time=time.time(), step=self.step)
        for key, given in kvs.items():
            value = plain_value(given)
            if value is None:
                continue
            entry = event.summary.value.add(tag=_encode(str(key)))
            if isinstance(value, int | float):
                entry.simple_value = float(value)
            else:
                entry.metadata.plugin_data.plugin_name = "text"
                entry.tensor.dtype = self._string_type
                text = to_json(value) if isinstance(value, list | tuple | Mapping) else str(value)
                entry.tensor.string_val.append(_encode(text))
        self._write(event)
        self.step += 1

    def close(self) -> None:
        if self._records is not None:
            self._records.close()

    def _begin_run(self, run: TrackedRun) -> None:
        """Write the settings, for the hparams dashboard and as text."""
        self._run = run
        event = self._make_event(wall_time=time.time(), step=self._origin + run.steps())
        hparams = import_tensorboard("plugins.hparams.summary_v2").hparams_pb(run.settings, trial_id=run.key)
        event.summary.ParseFromString(hparams.SerializeToString())
        entry = event.summary.value.add(tag="settings")
        entry.metadata.plugin_data.plugin_name, entry.tensor.dtype = "text", self._string_type
        entry.tensor.tensor_shape.dim.add(size=1)  # so that `read_steps` doesn't take it for a row
        # Indented, so that none of it is read as Markdown.
        lines = (f"    {name}: {value}".replace("\n", " ") for name, value in run.settings.items())
        entry.tensor.string_val.append(_encode("\n".join(lines)))
        self._write(event)

    def _end_run(self, ended: str, is_urgent: bool) -> None:
        self._run, self._origin = None, self.step - 1

    def _put_on_env_steps(self, steps: int, shelf: Path) -> None:
        """Write the rows up to `steps` anew, for a checkpoint from when the axis counted dumps."""
        files = sorted(self._folder.glob(f"{_PREFIX}*{_SUFFIX}"))
        rows = read_steps(self._folder).values() if files else ()
        self.close()
        self._records = None
        for file in files:
            with replacing(shelf / self._folder.name / hidden_from_tensorboard(file.name)) as scratch:
                file.rename(scratch)
        for row in rows:
            step = next((row[key] for key in PROGRESS_KEYS["timesteps"] if key in row), math.inf)
            if step <= np.float32(steps):
                self.step = min(int(step), steps)
                self.writekvs(row)

    def _go_back_to(self, step: int, shelf: Path) -> None:
        """Go on from `step`, and move what was logged from there on to `shelf`."""
        self.close()
        self._records, self.step = None, step
        for file in sorted(self._folder.glob(f"{_PREFIX}*{_SUFFIX}"), reverse=True):
            step = _cut_back(file, step, shelf / self._folder.name / hidden_from_tensorboard(file.name))
        # A TensorBoard that is running has the later steps already. It drops them at any start but the first it meets.
        event = self._make_event(wall_time=time.time(), step=self.step)
        event.session_log.status = event.session_log.START
        self._write(event)
        self._write(event)

    def _write(self, event: Any) -> None:
        if self._records is None:
            self._open()
        self._records.write(event.SerializeToString())
        self._records.flush()

    def _open(self) -> None:
        # TensorBoard would draw an earlier run's steps and this one's as one curve.
        earlier = [file for file in self._folder.glob(f"{_PREFIX}*{_SUFFIX}") if not is_in_use(file)]
        run_folder = self._folder.parent if self._folder.name.startswith("tb") else self._folder
        if not has_live_run(run_folder):
            set_aside(run_folder, earlier)
        file = Appender(self._folder / f"{_PREFIX}{time.time():.6f}.{uuid.uuid4().hex[:8]}{_SUFFIX}")
        try_lock(file)
        self._records = import_tensorboard("summary.writer.record_writer").RecordWriter(file)
        self._write(self._make_event(wall_time=time.time(), file_version="brain.Event:2"))


def read_steps(path: PathLike) -> dict[int, dict[str, Any]]:
    """The scalars and texts of each step, from an event file, a folder of them, or a run's folder."""
    place = Path(path).expanduser()
    candidates = [place] if place.is_file() else [*files_in(place), *files_in(place / "tb")]
    files = [file for file in candidates if "tfevents" in file.name or file.name.startswith("events.")]
    if not files:
        raise UsageError(f"There is no event file at {path}. Name one, or the folder that holds it.")
    to_array = import_tensorboard("util.tensor_util").make_ndarray
    steps: dict[int, dict[str, Any]] = defaultdict(dict)
    for event in (event for file in files for event in _events_in(file)):
        if _is_start(event):
            steps = defaultdict(dict, {step: row for step, row in steps.items() if step < event.step})
        for entry in event.summary.value:
            if entry.HasField("simple_value"):
                steps[event.step][entry.tag] = entry.simple_value
            elif entry.HasField("tensor") and not (entry.tensor.tensor_shape.dim or "_hparams_/" in entry.tag):
                value = np.asarray(to_array(entry.tensor), object).item()
                steps[event.step][entry.tag] = value.decode(errors="replace") if isinstance(value, bytes) else value
    return dict(sorted(steps.items()))


def _cut_back(file: Path, step: int, later_file: Path) -> int:
    """Move the values from `step` on to `later_file`. Returns the step at which earlier files have to end."""
    data = file.read_bytes()
    records = list(_records_in(data))
    kept, later = [], [data[sum(len(record) for _, record in records) :]]
    for event, record in reversed(records):
        if _is_start(event):  # an earlier resume, after which its steps were logged again
            step = min(step, event.step)
        if event.HasField("summary") and event.step >= step:
            later.append(record)
        else:
            kept.append(record)
    if any(later):
        for path, parts in ((later_file, later), (file, kept)):
            with replacing(path) as scratch:
                scratch.write_bytes(b"".join(reversed(parts)))
    return step


def _records_in(data: bytes) -> Iterator[tuple[Any, bytes]]:
    """Each whole event with its bytes. TensorBoard's reader and writer would spend seconds a megabyte on checksums."""
    parse, start = import_tensorboard().Event.FromString, 0
    with contextlib.suppress(importlib.import_module("google.protobuf.message").DecodeError):
        # A record is 8 bytes of length, 4 of checksum, the event, and 4 more of checksum.
        while start + 16 < (end := start + 16 + int.from_bytes(data[start : start + 8], "little")) <= len(data):
            yield parse(data[start + 12 : end - 4]), data[start:end]
            start = end


def _is_start(event: Any) -> bool:
    return event.HasField("session_log") and event.session_log.status == event.session_log.START


def _events_in(file: Path) -> Iterator[Any]:
    errors = import_tensorboard("compat.tensorflow_stub.errors")
    reader = import_tensorboard("compat.tensorflow_stub.pywrap_tensorflow").PyRecordReader_New(os.fspath(file))
    parse = import_tensorboard().Event.FromString
    while True:
        try:
            reader.GetNext()
        except errors.OutOfRangeError:
            return
        except errors.DataLossError:
            warn(f"{file} has a half-written or damaged record, which is left out with all that follows.")
            return
        yield parse(reader.record())


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
