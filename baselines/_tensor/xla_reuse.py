"""One XLA program for all traces that compute the same.

TensorFlow keeps what XLA has compiled for as long as the process lives, under the name of the traced function, and
each trace has a new name. So each `learn()` would compile anew, and leave some megabytes behind.
"""

import hashlib
import re
import threading
from typing import Any

# These only hold names that Keras or the tracer has counted up.
_NAMING_ATTRIBUTES = {"_class", "_user_specified_name", "_XlaScope"}
_NODE_NAME = re.compile(r"(?<=^\^)[^:]+|^[^:^]+")
_adding = threading.Lock()


def lasting_name(runtime: Any, name: str) -> str:
    """That of a copy of the traced function `name`, which equal functions share. It holds no variable alive."""
    function = type(traced := runtime.get_function_def(name))()
    function.CopyFrom(traced)
    for node in function.node_def:
        for value in node.attr.values():
            for called in [value.func] if value.HasField("func") else value.list.func:
                called.name = lasting_name(runtime, called.name)
    function.signature.name = f"baselines_{_fingerprint(function)}"
    with _adding:
        if not runtime.has_function(function.signature.name):
            runtime.add_function_def(function)
    return function.signature.name


def _fingerprint(function: Any) -> str:
    """Of the ops, their attributes and their wiring, with each name replaced by its position."""
    signature = function.signature
    places = {part.name: f"#{place}" for place, part in enumerate([*signature.input_arg, *function.node_def])}

    def renamed(source: str) -> str:
        return _NODE_NAME.sub(lambda found: places[found[0]], source, count=1)

    def attributes(owner: Any) -> list[tuple[str, bytes]]:
        names = sorted(set(owner.attr) - _NAMING_ATTRIBUTES)
        return [(name, owner.attr[name].SerializeToString(deterministic=True)) for name in names]

    content = (
        attributes(function),
        [(arg.type, [data.SerializeToString() for data in arg.handle_data]) for arg in signature.input_arg],
        [(index, attributes(function.arg_attr[index])) for index in sorted(function.arg_attr)],
        [
            (node.op, node.device, _in_order(list(map(renamed, node.input))), attributes(node))
            for node in function.node_def
        ],
        [(arg.type, renamed(function.ret[arg.name])) for arg in signature.output_arg],
        sorted(map(renamed, function.control_ret.values())),
    )
    return hashlib.sha256(repr(content).encode()).hexdigest()


def _in_order(inputs: list[str]) -> list[str]:
    """Control inputs come from a set, and their order means nothing."""
    return [name for name in inputs if name[0] != "^"] + sorted(name for name in inputs if name[0] == "^")
