"""Tables of public names, and whether the package still keeps to one.

A table has a [section] for each module, model or command, and in it a line for each name or flag. `...` stands for a
default that is no literal. `python -m tests.interface.tables` adds the names that public.txt doesn't have yet.
"""

import ast
import contextlib
import dataclasses
import importlib
import inspect
import io
import pkgutil
import re
from pathlib import Path

import baselines
from baselines.__main__ import _COMMANDS
from baselines._algorithms import ALGORITHMS
from baselines._arguments import is_plain

HERE = Path(__file__).parent
Parameter = inspect.Parameter
_MADE_FOR_THE_USER = ("ActWrapper", "PolicyWithValue")
"""Their constructors take private types, and are no promise."""
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def read_table(name):
    table = {}
    for line in (HERE / name).read_text().splitlines():
        if line.startswith("["):
            entries = table.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            entries.extend([line] if "(" in line else line.split())
    return table


def public_modules():
    found = [module.name for module in pkgutil.walk_packages(baselines.__path__, "baselines.")]
    return ["baselines", *(name for name in found if "._" not in name)]


def commands():
    scripts = [name for name in public_modules() if "main" in importlib.import_module(name).__all__]
    return [*(f"command {name}" for name in _COMMANDS), *(f"script {name}" for name in scripts)]


def flags_of(command):
    kind, name = command.split()
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        importlib.import_module(_COMMANDS[name][0] if kind == "command" else name).main(["--help"])
    heads = re.findall(r"^  (-.*?)(?:  |$)", text.getvalue(), re.MULTILINE)
    return sorted({flag for head in heads for flag in re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", head)})


def names_of_module(name):
    module, lines = importlib.import_module(name), []
    for public in sorted(module.__all__):
        thing = getattr(module, public)
        lines.append(public if public in _MADE_FOR_THE_USER else public + _signature_text(thing))
        if inspect.isclass(thing):
            lines += [f"{public}.{member}" for member in members_of(thing)]
    return lines


def members_of(thing):
    """Of a class or an object, without those that it inherits from other packages."""
    classes = (thing if inspect.isclass(thing) else type(thing)).__mro__
    names = {name for cls in classes if cls.__module__.startswith("baselines") for name in vars(cls)} | set(vars(thing))
    names |= {field.name for field in dataclasses.fields(thing)} if dataclasses.is_dataclass(thing) else set()
    public = sorted(name for name in names if not name.startswith("_"))
    return [
        name + (_signature_text(part) if inspect.isroutine(part := getattr(thing, name, 0)) else "") for name in public
    ]


def _signature_text(thing):
    try:
        parameters = _parameters(thing)
    except (TypeError, ValueError):
        return ""
    plain = [p.replace(annotation=p.empty, default=_literal(p.default)) for p in parameters]
    return str(inspect.Signature(plain)).replace("=Ellipsis", "=...")


def _parameters(thing):
    return [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]


def _literal(default):
    return default if default is Parameter.empty or (is_plain(default) and repr(default) != "inf") else ...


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


def _add_new_names():
    from tests.contract.subjects import learn

    now = {name: names_of_module(name) for name in public_modules()} | {name: flags_of(name) for name in commands()}
    now |= {f"model {alg}": members_of(learn(alg, None, steps=0)) for alg in ALGORITHMS}
    table = read_table("public.txt")
    for section, lines in now.items():
        table[section] = sorted({*table.get(section, []), *lines})
    text = "".join(f"\n[{section}]\n" + "".join(f"{line}\n" for line in table[section]) for section in sorted(table))
    (HERE / "public.txt").write_text(f"# Every public name. Lines are only ever added: see tables.py.\n{text}")


if __name__ == "__main__":
    _add_new_names()
