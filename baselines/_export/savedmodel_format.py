"""A policy as a TensorFlow SavedModel, which is a folder."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._export.checking import Runner
from baselines._storage.atomic import _sync_folder, check_writable_folder
from baselines._tensor.backend import tf

_DESCRIPTION = "assets.extra/baselines.json"
_OWN_ENTRIES = re.compile(
    r"(saved_model|fingerprint)\.pb|assets|assets\.extra(/baselines\.json)?"
    r"|variables(/variables\.(index|data-\d+-of-\d+))?"
)
# These call back into the process that made them, so they would pass the check here and fail anywhere else.
_PYTHON_OPERATIONS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


def check_target(path: PathLike) -> None:
    target = Path(path).expanduser().resolve()
    check_writable_folder(target.parent, "the export's path")
    if len(os.fsencode(target.name)) > 255:
        raise UsageError("The folder's name in the export's path is too long. Use at most 255 bytes.")
    if target == Path.cwd():
        raise UsageError(f"An export can't replace the working folder. Name a new one, such as {target / 'policy'}.")
    if not target.exists():
        return
    if not target.is_dir():
        raise UsageError(f"{target} is a file, and a SavedModel is a folder. Choose another path, or remove it.")
    if any(target.iterdir()) and not _is_earlier_export(target):
        raise UsageError(
            f"{target} holds files other than those of an earlier export. Name a new folder, such as "
            f"{target / 'policy'}."
        )


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch folder to write; it takes the place of `path` once it is on the disk."""
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".export-", dir=target.parent))
    new, old = scratch / "new", scratch / "old"
    try:
        yield new
        for file in filter(Path.is_file, new.rglob("*")):
            with open(file, "rb+") as opened:
                os.fsync(opened.fileno())
        check_target(target)  # something may have been put there meanwhile
        if target.exists():  # no system call replaces a folder that has files
            target.rename(old)
        new.rename(target)
        _sync_folder(target.parent)
    finally:
        if old.exists() and new.exists():
            old.rename(target)
        shutil.rmtree(scratch)


def write(function: Any, description: str, path: Path) -> None:
    concrete, module = function.get_concrete_function(), tf.Module()
    graph = concrete.graph.as_graph_def()
    nodes = [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]
    if any(node.op in _PYTHON_OPERATIONS for node in nodes):
        raise UsageError(
            "The network calls Python code, which a SavedModel can't hold. Replace tf.numpy_function and "
            "tf.py_function with TensorFlow operations."
        )
    module.weights = list(concrete.variables)
    tf.saved_model.save(module, str(path), signatures=concrete)
    (path / _DESCRIPTION).parent.mkdir()
    (path / _DESCRIPTION).write_text(description, encoding="utf-8")


def open_runner(path: Path) -> Runner:
    loaded = tf.saved_model.load(str(path))

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        outputs = loaded.signatures["serving_default"](**{name: tf.constant(rows) for name, rows in inputs.items()})
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    return run


def _is_earlier_export(folder: Path) -> bool:
    entries = (entry.relative_to(folder).as_posix() for entry in folder.rglob("*"))
    return (folder / _DESCRIPTION).is_file() and all(map(_OWN_ENTRIES.fullmatch, entries))
