"""A policy as one ONNX file."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from baselines._arguments import PathLike
from baselines._errors import UsageError, import_extra
from baselines._export.checking import Runner
from baselines._storage.atomic import check_writable_file, replacing

__all__ = ["check_target", "open_runner", "replacing", "write"]

_OPSET = 17
_METADATA_KEY = "baselines"


def check_target(path: PathLike) -> None:
    for module in ("onnx", "onnxruntime", "tf2onnx"):
        _imported(module)
    check_writable_file(path, "the export's path")
    target = Path(path).expanduser()
    if target.exists() and not _is_replaceable(target):
        raise UsageError(f"{target} exists and is not an earlier export. Choose another path, or remove it.")


def write(function: Any, description: str, path: Path) -> None:
    with _without_converter_log():
        try:
            model, _ = _imported("tf2onnx").convert.from_function(function, function.input_signature, opset=_OPSET)
        except Exception as error:  # the converter has no error class of its own
            raise _unconvertible(error) from error
    nodes = [part for node in model.graph.node for part in (_from_erf(node) if node.op_type == "Erfc" else [node])]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    operations = {node.op_type for node in nodes}
    if unknown := sorted(name for name in operations if not _imported("onnx").defs.has(name)):
        raise _unconvertible(f"it has no counterpart of TensorFlow's {', '.join(unknown)}")
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    model.metadata_props.add(key=_METADATA_KEY, value=description)
    path.write_bytes(model.SerializeToString())


def open_runner(path: Path) -> Runner:
    runtime = _imported("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # starting a thread for each core takes longer than the check
    options.log_severity_level = 4  # errors are raised too
    try:
        session = runtime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors have no common base
        raise _unconvertible(error) from error
    names = [output.name for output in session.get_outputs()]

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(zip(names, session.run(names, inputs), strict=True))
        except Exception as error:
            raise _unconvertible(error) from error

    return run


def _imported(module: str) -> Any:
    return import_extra(module, "onnx", "Export to ONNX")


def _from_erf(erfc: Any) -> list[Any]:
    """The activation gelu uses TensorFlow's Erfc, which ONNX lacks. It is 1 - Erf."""
    make_node, (result,) = _imported("onnx").helper.make_node, erfc.output
    return [
        make_node("Erf", erfc.input, [f"{result}/erf"]),
        make_node("Constant", [], [f"{result}/one"], value_float=1.0),
        make_node("Sub", [f"{result}/one", f"{result}/erf"], [result]),
    ]


def _is_replaceable(file: Path) -> bool:
    if not file.is_file():
        return False
    try:
        content = file.read_bytes()
        metadata = _imported("onnx").load_from_string(content).metadata_props
    except (OSError, _imported("google.protobuf.message").DecodeError):
        return False
    return not content or any(entry.key == _METADATA_KEY for entry in metadata)


@contextlib.contextmanager
def _without_converter_log() -> Iterator[None]:
    """It logs tracebacks and goes on. What then is wrong with its result is found and told here."""
    log = logging.getLogger("tf2onnx")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        log.setLevel(level)


def _unconvertible(cause: object) -> UsageError:
    return UsageError(
        f"ONNX can't express this network: {cause}. Nothing was written. Use the format savedmodel, or other layers."
    )
