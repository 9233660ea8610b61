"""The calls to Weights & Biases and MLflow. Each library's own settings say where the data goes.

A client is made in the user's thread, where it looks for a run that they have opened. Another thread does the rest.
"""

import atexit
import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from baselines._logs.writers import TrackedRun
from baselines._storage.locks import try_lock
from baselines._storage.metadata_file import FAILED, FINISHED, INTERRUPTED

STEPS = "run/steps"
PATIENCE = 30.0
"""Seconds for which the end of a run waits for a tracker that doesn't answer."""


class Row(NamedTuple):
    step: int
    time: float
    values: dict[str, float]


class WandbClient:
    PLACE_VARIABLES = ("WANDB_PROJECT", "WANDB_MODE")

    def __init__(self) -> None:
        self._run: Any = getattr(sys.modules.get("wandb"), "run", None)
        self._is_ours = self._run is None
        self._on_env_steps: set[str] = set()
        self._mark: Path | None = None
        self.last_step = 0
        """The highest that the tracker had before a resume."""

    def start(self, folder: Path, run: TrackedRun | None) -> None:
        if self._is_ours:
            self._run = self._open(folder, run)
        if run is not None and self._run.offline:  # there is no server to ask how far the run had come
            (folder / "wandb").mkdir(exist_ok=True)
            self._mark = folder / "wandb" / f"{run.key}.steps"
        if run is not None and run.is_resumed:
            with contextlib.suppress(OSError, ValueError):
                self.last_step = int(self._mark.read_text() if self._mark else self._run.summary.get(STEPS, 0))
        self._step = self._sent_step = self.last_step

    def log_settings(self, settings: Mapping[str, Any]) -> None:
        self._run.config.update(dict(settings), allow_val_change=True)

    def log(self, rows: Sequence[Row]) -> None:
        for row in rows:
            for key in row.values.keys() - self._on_env_steps - {STEPS} if STEPS in row.values else ():
                self._on_env_steps.add(key)
                if "*" not in key:  # which would be a pattern
                    self._run.define_metric(key, step_metric=STEPS)
            self._step = max(row.step, self._step + 1)  # it drops a second row of the same step
            self._run.log(row.values, step=self._step if self._is_ours else None, commit=True)
            self._sent_step = row.step

    def attach(self, files: Sequence[Path]) -> None:
        import wandb

        artifact = wandb.Artifact("model-" + re.sub(r"[^\w.-]", "_", self._run.id), type="model")
        for file in files:
            artifact.add_file(str(file))
        self._run.log_artifact(artifact)

    def finish(self, ended: str) -> None:
        if self._is_ours and self._run is not None:
            self._run.finish(exit_code=0 if ended in FINISHED else 1)
        if self._mark is not None:  # only now, since a kill loses the last rows of an offline run
            self._mark.write_text(str(self._sent_step))

    def let_process_end(self) -> None:
        """After a failure. At Python's exit, wandb would wait for its service for ever."""
        if self._is_ours:
            atexit.unregister(_end_wandb_soon)
            atexit.register(_end_wandb_soon)

    @staticmethod
    def _open(folder: Path, run: TrackedRun | None) -> Any:
        import wandb

        chosen = wandb.setup().settings
        is_online = chosen.mode not in ("offline", "dryrun", "disabled")
        if is_online and not wandb.login(prompt=False):  # nobody would see a question from this thread
            raise PermissionError("There is no API key. Run wandb login, or set WANDB_MODE=offline")
        settings = wandb.Settings(
            # The command line, the console, the code and the packages' URLs may all hold credentials.
            console="off",
            x_disable_meta=True,
            x_save_requirements=False,
            disable_git=True,
            save_code=False,
            finish_timeout=PATIENCE - 5,
            finish_timeout_raises=True,
        )
        return wandb.init(
            dir=None if os.getenv("WANDB_DIR") else folder,
            id=chosen.run_id or (run.key if run else None),
            name=chosen.run_name or folder.name,
            resume="allow" if is_online and run and run.is_resumed else None,
            reinit="create_new",
            settings=settings,
        )


class MLflowClient:
    PLACE_VARIABLES = ("MLFLOW_TRACKING_URI",)
    _KEY_TAG = "baselines.run"

    def __init__(self) -> None:
        self._run: Any = getattr(sys.modules.get("mlflow"), "active_run", lambda: None)()
        self._is_ours = self._run is None
        self.last_step = 0

    def start(self, folder: Path, run: TrackedRun | None) -> None:
        import mlflow

        if "@" in mlflow.get_tracking_uri():  # or a run's end prints it, with its password
            os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        with _making_store_alone(mlflow.get_tracking_uri()):
            self._client = mlflow.MlflowClient()
            self._open(folder, run)

    def _open(self, folder: Path, run: TrackedRun | None) -> None:
        import mlflow

        if self._is_ours:
            earlier = []
            if run is not None and run.is_resumed:
                earlier = mlflow.search_runs(
                    filter_string=f"tags.`{self._KEY_TAG}` = '{run.key}'", output_format="list"
                )
            # It is active in this thread only.
            self._run = mlflow.start_run(earlier[0].info.run_id) if earlier else mlflow.start_run(run_name=folder.name)
        self._id = self._run.info.run_id
        if run is not None:
            self._client.set_tag(self._id, self._KEY_TAG, run.key)
            self._stored = self._client.get_run(self._id).data
            self.last_step = int(self._stored.metrics.get(STEPS, 0)) if run.is_resumed else 0

    def log_settings(self, settings: Mapping[str, Any]) -> None:
        """A parameter can't change, so a new value becomes a tag."""
        from mlflow.entities import Param, RunTag

        texts, known = {_mlflow_name(name): str(value) for name, value in settings.items()}, self._stored.params
        params = [Param(name, text) for name, text in texts.items() if name not in known]
        tags = [RunTag(name, text) for name, text in texts.items() if known.get(name, text) != text]
        self._client.log_batch(self._id, params=params, tags=tags, synchronous=True)

    def log(self, rows: Sequence[Row]) -> None:
        from mlflow.entities import Metric

        metrics = [
            Metric(_mlflow_name(key), float(value), int(1000 * row.time), row.step)
            for row in rows
            for key, value in row.values.items()
        ]
        self._client.log_batch(self._id, metrics, synchronous=True)

    def attach(self, files: Sequence[Path]) -> None:
        for file in files:
            self._client.log_artifact(self._id, str(file))

    def finish(self, ended: str) -> None:
        import mlflow

        if self._is_ours:
            mlflow.end_run({FAILED: "FAILED", INTERRUPTED: "KILLED"}.get(ended, "FINISHED"))

    def let_process_end(self) -> None:
        """Nothing of MLflow's holds it up."""


def _end_wandb_soon() -> None:
    def end() -> None:
        with contextlib.suppress(Exception):
            sys.modules["wandb"].teardown()

    thread = threading.Thread(target=end, daemon=True)
    with contextlib.suppress(RuntimeError):  # some versions of Python start no thread at their exit
        thread.start()
        thread.join(PATIENCE / 3)


@contextlib.contextmanager
def _making_store_alone(uri: str) -> Iterator[None]:
    """Runs that start together, as in a sweep, would break each other's set-up of a new SQLite store."""
    with contextlib.ExitStack() as holding:
        if uri.startswith("sqlite:///"):
            with contextlib.suppress(OSError):
                path = Path(uri.removeprefix("sqlite:///").partition("?")[0] + ".lock")
                path.parent.mkdir(parents=True, exist_ok=True)
                lock = holding.enter_context(open(path, "ab"))
                while try_lock(lock) is False:
                    time.sleep(0.05)
        yield


def _mlflow_name(name: str) -> str:
    """MLflow refuses a whole batch for one name with other characters, or one that is no plain relative path."""
    parts = re.sub(r"[^\w. /-]", "_", name)[:250].split("/")
    return "/".join(re.sub(r"^\.+|^$", "_", part) for part in parts)
