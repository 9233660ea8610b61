"""What a sweep's folder says of earlier work: which jobs are finished, and which may go on."""

import contextlib
import dataclasses
import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from baselines._errors import UsageError
from baselines._storage.atomic import write_text
from baselines._storage.checkpoints import check_has_lost_no_checkpoints, checkpoints_in
from baselines._storage.metadata_file import FAILED, read_metadata, recorded_flags
from baselines._storage.run_folder import METADATA_FILE, MODEL_FILE, has_checkpoint, set_aside_earlier_run
from baselines._sweep.grid import Grid
from baselines._sweep.jobs import Job, budget_in, settings_in

FORMAT_VERSION = 1
SWEEP_FILE = "sweep.json"
FINISHED_FILE = "finished.json"
OUTPUT_FILE = "output.txt"


def write_jobs(root: Path, grid: Grid, jobs: Sequence[Job]) -> None:
    _write(root / SWEEP_FILE, {"grid": dataclasses.asdict(grid), "jobs": [dataclasses.asdict(job) for job in jobs]})


def jobs_if_all_finished(root: Path, grid: Grid) -> list[Job]:
    """Listing a grid's jobs takes TensorFlow, so the latest list is kept. No job is ever started from it."""
    record = _read(root / SWEEP_FILE)
    try:
        jobs = [Job(**job) for job in record["jobs"]] if record["grid"] == dataclasses.asdict(grid) else []
        return jobs if all(is_finished(root, job) for job in jobs) else []
    except (KeyError, TypeError, AttributeError):
        return []


def mark_finished(root: Path, job: Job) -> None:
    _write(root / job.name / FINISHED_FILE, {"budget": budget_in(job.flags)})


def is_finished(root: Path, job: Job) -> bool:
    folder, budget = root / job.name, budget_in(job.flags)
    if _read(folder / FINISHED_FILE).get("budget") != budget or not (folder / MODEL_FILE).exists():
        return False
    stored = _stored_flags(folder)  # another command may have used the folder since
    return stored is not None and budget_in(stored) == budget and not _differences(stored, job)


def is_extended(root: Path, job: Job) -> bool:
    """Whether the job will go on from a checkpoint to another end than it had."""
    stored = _stored_flags(root / job.name)
    return stored is not None and budget_in(stored) != budget_in(job.flags) and saved_steps(root, job) > 0


def saved_steps(root: Path, job: Job) -> int:
    return next((checkpoint.steps for checkpoint in checkpoints_in(root / job.name) if checkpoint.is_finished), 0)


def check_can_go_on(root: Path, job: Job) -> None:
    """Refuse a job whose folder holds another run. `--resume` alone would adopt that run's further flags."""
    folder, stored = root / job.name, _stored_flags(root / job.name)
    if stored is None:
        return
    if differences := _differences(stored, job):
        raise UsageError(
            f"{folder} holds a run with other settings: {'; '.join(differences)}. Set them back, move that folder "
            "away, or give another --log_path."
        )
    before, now = budget_in(stored), budget_in(job.flags)
    for name in before.keys() - now.keys():
        raise UsageError(f"The run in {folder} ends by --{name}. Keep that flag, or give another --log_path.")
    if not _has_failed_early(folder):
        check_has_lost_no_checkpoints(folder)
    steps = saved_steps(root, job)
    for name, text in before.items():
        # Steps that a run has not reached yet can be taken back.
        if float(now[name]) < float(text) and steps > ((job.steps or 0) if name == "num_timesteps" else 0):
            raise UsageError(
                f"The run in {folder} is at step {steps:,}, and can't be cut back to --{name}={now[name]}. Give "
                f"--{name}={text} as before, or another --log_path."
            )


def clear_for_attempt(root: Path, job: Job) -> None:
    """A job that failed before its first checkpoint starts again, so that its result can be repeated."""
    folder = root / job.name
    (folder / FINISHED_FILE).unlink(missing_ok=True)
    if _has_failed_early(folder):
        set_aside_earlier_run(folder)


def _has_failed_early(folder: Path) -> bool:
    return read_metadata(folder).get("ended") == FAILED and not has_checkpoint(folder)


def other_runs(root: Path, jobs: Sequence[Job]) -> list[str]:
    """The runs in the folder that belong to none of these jobs."""
    found = {file.parent.relative_to(root).as_posix() for file in root.glob(f"*/*/{METADATA_FILE}")}
    return sorted(found - {job.name for job in jobs})


def jobs_without_logs(roots: Sequence[str], folders: Sequence[str]) -> list[str]:
    """The jobs of sweeps in `roots` that have not begun, or failed before they logged anything."""
    found, missing = {Path(folder).resolve() for folder in folders}, set()
    for root in (Path(root).expanduser() for root in roots):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            names = [job["name"] for job in json.loads((root / SWEEP_FILE).read_bytes())["jobs"]]
            missing |= {name for name in names if (root / name).resolve() not in found}
    return sorted(missing)


def _differences(stored: dict[str, str], job: Job) -> list[str]:
    before, now = settings_in(stored), settings_in(job.flags)
    if "num_env" not in now:  # a run stores it even where it came from a preset
        before.pop("num_env", None)

    def shown(text: str | None) -> str:
        return "not given" if text is None else shlex.quote(text)

    return [
        f"--{name} was {shown(before.get(name))} and is now {shown(now.get(name))}"
        for name in before | now
        if before.get(name) != now.get(name)
    ]


def _stored_flags(folder: Path) -> dict[str, str] | None:
    """None if no run has begun in the folder."""
    if not (folder / METADATA_FILE).exists():
        return None
    command = read_metadata(folder).get("command")
    if not isinstance(command, list):
        raise UsageError(
            f"{folder / METADATA_FILE} doesn't say which command made that run. Move the folder away, or give "
            "another --log_path."
        )
    return recorded_flags(command)


def _write(path: Path, record: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **record}, indent=2) + "\n")


def _read(path: Path) -> dict[str, Any]:
    """A sweep's own files only save time, so a damaged one counts as empty."""
    try:
        record = json.loads(path.read_bytes())
        is_newer = record["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    if is_newer:
        raise UsageError(
            f"{path} has format version {record['format_version']}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade baselines."
        )
    return record
