"""The table of OpenAI Baselines' names, and whether the package keeps to it.

It has a [section] for each module, model or script, and in it a line for each name or flag. `...` stands for a
default that is no literal.
"""

import ast
import contextlib
import importlib
import inspect
import io
import pkgutil
import re
from pathlib import Path

import baselines
from baselines.__main__ import _COMMANDS

TABLE = Path(__file__).with_name("openai_baselines.txt")
Parameter = inspect.Parameter
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def read_table():
    table = {}
    for line in TABLE.read_text().splitlines():
        if line.startswith("["):
            entries = table.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            entries.extend([line] if "(" in line else line.split())
    return table


def public_modules():
    found = [module.name for module in pkgutil.walk_packages(baselines.__path__, "baselines.")]
    return ["baselines", *(name for name in found if "._" not in name)]


def commands():
    scripts = [name for name in public_modules() if hasattr(importlib.import_module(name), "main")]
    return [*(f"command {name}" for name in _COMMANDS), *(f"script {name}" for name in scripts)]


def flags_of(command):
    kind, name = command.split()
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        importlib.import_module(_COMMANDS[name][0] if kind == "command" else name).main(["--help"])
    heads = re.findall(r"^  (-.*?)(?:  |$)", text.getvalue(), re.MULTILINE)
    return sorted({flag for head in heads for flag in re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", head)})


def _parameters(thing):
    return [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]


def breaks(owner, line):
    """How `owner`, a module or a model, fails to accept all that a line of a table promises."""
    path, parenthesis, rest = line.partition("(")
    *parents, last = path.split(".")
    for name in parents:
        owner = getattr(owner, name, None)
    if not hasattr(owner, last) and last not in getattr(owner, "__dataclass_fields__", ()):
        return [f"{path} is missing"]
    if not parenthesis:
        return []
    actual = _parameters(getattr(owner, last))
    return [f"{path}: {fault}" for fault in _differences(ast.parse(f"def f({rest}: ...").body[0].args, actual)]


def _differences(promised, actual):
    by_name, kinds = {p.name: p for p in actual if p.kind not in _VARIADIC}, {p.kind for p in actual}
    in_order = [argument.arg for argument in (*promised.posonlyargs, *promised.args)]
    if [p.name for p in actual if p.kind in _POSITIONAL][: len(in_order)] != in_order:
        yield f"the first arguments are no longer {', '.join(in_order)}"
    defaults = dict(zip(reversed(in_order), reversed(promised.defaults), strict=False))
    defaults |= {argument.arg: node for argument, node in zip(promised.kwonlyargs, promised.kw_defaults, strict=True)}
    for name in {*in_order, *defaults}:
        if name not in by_name:
            yield f"{name} is gone"
        elif defaults.get(name) is not None:
            was, now = ast.literal_eval(defaults[name]), by_name[name].default
            if now is Parameter.empty or (was is not ... and _as_list(was) != _as_list(now)):
                yield f"the default of {name} is no longer {was!r}"
    for name in by_name.keys() - {*in_order, *defaults}:
        if by_name[name].default is Parameter.empty:
            yield f"{name} is new and has no default"
    for kind, argument in zip(_VARIADIC, (promised.vararg, promised.kwarg), strict=True):
        if argument is not None and kind not in kinds:
            yield f"it no longer takes {argument.arg}"


def _as_list(value):
    return [_as_list(item) for item in value] if isinstance(value, list | tuple) else value
