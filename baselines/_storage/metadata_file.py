"""A run's metadata.json. docs/reference/files.md describes its contents."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from baselines._errors import UsageError
from baselines._storage.atomic import write_text
from baselines._storage.run_folder import METADATA_FILE

FORMAT_VERSION = 2

# The values of its key `ended`.
COMPLETED, STOPPED_EARLY, INTERRUPTED, FAILED = "completed", "stopped_early", "interrupted", "failed"
FINISHED = (COMPLETED, STOPPED_EARLY)


def write_metadata(folder: Path, metadata: Mapping[str, Any]) -> None:
    write_text(folder / METADATA_FILE, json.dumps({"format_version": FORMAT_VERSION, **metadata}, indent=2) + "\n")


def read_metadata(folder: Path) -> dict[str, Any]:
    """Empty if the file is absent or is no JSON object."""
    try:
        metadata = json.loads((folder / METADATA_FILE).read_bytes())
        is_newer = metadata["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}
    if is_newer:
        raise UsageError(
            f"{folder / METADATA_FILE} has format version {metadata['format_version']}, and this release reads up to "
            f"version {FORMAT_VERSION}. Upgrade baselines."
        )
    return metadata


def recorded_flags(command: Iterable[Any]) -> dict[str, str]:
    """The text of each flag in the key `command`, to show or to compare. It is never a source of settings."""
    pairs = (str(flag).removeprefix("--").partition("=") for flag in command)
    return {name: text for name, _, text in pairs}
