"""The log formats wandb and mlflow. A thread makes the libraries' calls, so that training waits for none."""

import atexit
import contextlib
import functools
import math
import queue
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from baselines._errors import UsageError, import_extra
from baselines._logs.cells import plain_value
from baselines._logs.redaction import redacted_message
from baselines._logs.tracker_clients import PATIENCE, STEPS, MLflowClient, Row, WandbClient
from baselines._logs.writers import RunWriter, TrackedRun
from baselines._storage.metadata_file import COMPLETED, FAILED, FINISHED

TRACKERS: dict[str, Any] = {"wandb": WandbClient, "mlflow": MLflowClient}
_URGENT_PATIENCE = 2.0


def check_installed(name: str) -> None:
    try:
        import_extra(name, name, f"The {name} log format")
    except UsageError:
        raise
    except Exception:  # such as over a bad environment variable. It comes again at the start, as a warning.
        return


class TrackerOutput(RunWriter):
    """Each training run becomes a run of the tracker, and so do the rows that are logged outside any."""

    def __init__(self, name: str, folder: str) -> None:
        self._name, self._folder = name, Path(folder).expanduser().absolute()
        self._sender: _Sender | None = None
        self._run: TrackedRun | None = None
        self._dumps = 0

    def writekvs(self, kvs: Mapping[str, Any]) -> None:
        if self._sender is None:
            self._sender = _Sender(self._name, self._folder, None)
            atexit.register(self.close)
        values = ((str(key), plain_value(value)) for key, value in kvs.items())
        numbers = {key: x for key, x in values if isinstance(x, int) or (isinstance(x, float) and math.isfinite(x))}
        self._dumps += 1
        step = self._run.steps() if self._run else self._dumps
        self._sender.send(Row(step, time.time(), numbers | ({STEPS: step} if self._run else {})))

    def close(self) -> None:
        self._end_run(COMPLETED, is_urgent=False)

    def _begin_run(self, run: TrackedRun) -> None:
        self.close()
        self._run, self._sender = run, _Sender(self._name, run.folder, run)

    def _end_run(self, ended: str, is_urgent: bool) -> None:
        sender, self._sender, self._run, self._dumps = self._sender, None, None, 0
        atexit.unregister(self.close)
        if sender is not None:
            sender.finish(ended, _URGENT_PATIENCE if is_urgent else PATIENCE)


class _Sender:
    """One run of a tracker. Of all that goes wrong, the first thing gets a warning."""

    def __init__(self, name: str, folder: Path, run: TrackedRun | None) -> None:
        self._name, self._folder, self._run = name, folder, run
        self._queue: queue.SimpleQueue[Row | str] = queue.SimpleQueue()
        self._fault: str | None = None
        self._has_warned = False
        self._answered_at = 0.0
        self._client = TRACKERS[name]()
        self._thread = threading.Thread(target=self._work, name=f"baselines-{name}", daemon=True)
        self._thread.start()

    def send(self, row: Row) -> None:
        if self._thread.is_alive():
            self._queue.put(row)
        self._warn_once()

    def finish(self, ended: str, patience: float) -> None:
        """Wait for as long as the tracker keeps answering."""
        self._queue.put(ended)
        self._answered_at = time.monotonic()
        while self._thread.is_alive() and (left := self._answered_at + patience - time.monotonic()) > 0:
            self._thread.join(left)
        if self._thread.is_alive():
            self._fault = self._fault or f"no answer in {patience:g} seconds"
        if self._fault is not None:
            self._client.let_process_end()
        self._warn_once()

    def _work(self) -> None:
        client, run = self._client, self._run
        if not self._try(lambda: client.start(self._folder, run)):
            self._try(lambda: client.finish(FAILED))
            return
        if run is not None:
            self._try(lambda: client.log_settings(run.settings))
        ended = None
        while ended is None:
            items = [self._queue.get()]
            items += [self._queue.get() for _ in range(min(self._queue.qsize(), 100))]
            ended = items[-1] if isinstance(items[-1], str) else None
            # A resume repeats the rows after its checkpoint, and no tracker can take back those that it has.
            if rows := [row for row in items if isinstance(row, Row) and row.step > client.last_step]:
                self._try(functools.partial(client.log, rows))
        with contextlib.ExitStack() as cleanup:
            if run is not None and ended in FINISHED:
                scratch = functools.partial(tempfile.TemporaryDirectory, ignore_cleanup_errors=True)
                self._try(lambda: client.attach(run.attachments(Path(cleanup.enter_context(scratch())))))
            self._try(lambda: client.finish(ended))

    def _try(self, call: Callable[[], object]) -> bool:
        try:
            call()
        except (Exception, SystemExit) as error:
            self._fault = self._fault or f"{type(error).__name__}: {error}"
            return False
        self._answered_at = time.monotonic()
        return True

    def _warn_once(self) -> None:
        if self._fault is not None and not self._has_warned:
            self._has_warned = True
            cause = " ".join(redacted_message(self._fault).split())[:300]
            text = f"Warning: {self._name} failed, and may lack some of this run ({cause}). The other logs are whole."
            self._run.warn(text) if self._run else print(text, file=sys.stderr)
