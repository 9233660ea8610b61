"""The names and flags that the manual shows, and which of them the package lacks."""

import ast
import functools
import inspect
import pkgutil
import re

from baselines import kit, run
from baselines._algorithms import ALGORITHMS, FOR_IMAGES
from baselines._arguments import options_of
from baselines.common import models
from tests.interface.tables import commands, flags_of, public_modules
from tests.support import ROOT

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
_FILE_ENDINGS = ("md", "py", "json", "csv", "txt", "pkl", "npz", "png", "safetensors", "yaml")
_FORMATS = {"baselines.model", "baselines.checkpoint", "baselines.variables", "baselines.algorithms"}
_PLACEHOLDERS = {"--OPTION", "--name", "--no-name"}
_FOREIGN_OR_GONE = {
    *("--constraint", "--logdir"),
    *("--mpi", "--nodes", "--ntasks", "--requeue", "--time"),
    "--no-binary",
    "--signal",
    "tf_util.load_state",
}
_OF_OWN_ALGORITHMS = {"--smoothness"}
_VARIABLES = {"model"}
_INSTANCES = {"run": kit.Run, "policy": kit.ActorCritic, "team": kit.Team}


def read_page(page):
    """Without the list of names that are gone, and the column of Stable-Baselines3's."""
    text = re.sub(r"^## Names that are gone\n.*?(?=^## |\Z)", "", (ROOT / page).read_text(), flags=re.S | re.M)
    return re.sub(r"^\|[^|]*", "", text, flags=re.M) if page == "docs/guides/from-stable-baselines3.md" else text


def methods_of_models(alg):
    """What the page on Python, and the algorithm's own section, take from a `model`."""
    families = "".join(read_page(page) for page in PAGES if page.startswith("docs/algorithms/"))
    own = re.findall(rf"^## {alg}\n.*?(?=^##? |\Z)", families, flags=re.S | re.M)
    text = "".join([read_page("docs/reference/python.md"), *own])
    return sorted(set(re.findall(r"(?<![\w./])model\.([a-z]\w*)", text)) - set(_FILE_ENDINGS))


def unknown_names(text):
    names = set(re.findall(r"(?<![\w./-])baselines(?:\.\w+(?:-\w+)*)+", text)) - _FORMATS
    for program in re.findall(r"```python\n(.*?)```", text, re.S):
        names |= _names_in_program(program)
    prose = re.sub(r"```.*?```", "", text, flags=re.S)
    for module, imported in re.findall(r"from (baselines[\w.]*) import (\w+(?:, \w+)*)", prose):
        names |= {f"{module}.{name}" for name in imported.split(", ")}
    unknown = {name for name in names if not _resolves(name)}
    # Prose leaves out the package, as in `ppo2.learn` and `tf_util.save_variables`.
    for head, rest in re.findall(r"`(\w+)((?:\.\w+)+)[`(]", prose):
        meanings = [module + rest for module in _modules() if module.endswith(f".{head}")]
        is_member = head in _INSTANCES and re.search(rf"(def |self\.){rest[1:]}\b", inspect.getsource(_INSTANCES[head]))
        is_member = is_member or (head in _INSTANCES and rest[1:] in vars(_INSTANCES[head]))
        if meanings and head not in _VARIABLES and not is_member and not any(map(_resolves, meanings)):
            unknown.add(head + rest)
    return sorted(name for name in unknown - _FOREIGN_OR_GONE if name.rpartition(".")[2] not in _FILE_ENDINGS)


def unknown_flags(text):
    """A command's flags have to be its own. Any other has to be some command's, or a script's that the page names."""
    unknown = set()
    for command, rest in re.findall(
        r"(?:^|`|\s)(?:baselines|python -m) ([\w.-]+)( [^`#|\n]*)", text.replace("\\\n", "")
    ):
        if name := next((name for name in _commands() if name.split()[1] == command), None):
            excused = _PLACEHOLDERS | (_OF_OWN_ALGORITHMS if re.search(r"--alg=\S+:", rest) else set())
            unknown |= {f"{command} {flag}" for flag in _flags_in(rest) - _accepted_by(name) - excused}
    known = {"--version", *_PLACEHOLDERS, *_OF_OWN_ALGORITHMS, *_FOREIGN_OR_GONE}.union(*map(_accepted_by, _commands()))
    for script in re.findall(r"(?:benchmarks|examples)/\w+\.py", text):
        known |= _flags_in((ROOT / script).read_text())
    return sorted(unknown | (_flags_in(text) - known))


def _names_in_program(program):
    """What it imports from the package, and the attributes that it takes from that."""
    nodes, imported = list(ast.walk(ast.parse(program))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {alias.asname or alias.name: prefix + alias.name for alias in node.names}
    chains = [ast.unparse(node).partition(".") for node in nodes if isinstance(node, ast.Attribute)]
    names = {*imported.values(), *(f"{imported[head]}.{rest}" for head, _, rest in chains if head in imported)}
    return {name for name in names if re.fullmatch(r"baselines(\.\w+)+", name)}


def _resolves(name):
    if name in _modules():
        return True
    owner, _, last = name.rpartition(".")
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        return _resolves(owner) and last in getattr(pkgutil.resolve_name(owner), "__dataclass_fields__", ())
    return True


def _flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-zA-Z][\w-]*", text))


@functools.cache
def _accepted_by(command):
    flags = set(flags_of(command))
    if command in ("command sweep", "command tune"):
        return flags | _accepted_by("command train")
    if command == "command pretrain":
        functions = [*map(run.get_learn_function, FOR_IMAGES), *models._factories.values()]
        return flags | {f"--{name}" for function in functions for name in options_of(function)}
    if command in ("command train", "script baselines.run"):
        functions = [*map(run.get_learn_function, ALGORITHMS), *models._factories.values()]
        return flags | {f"--{name}" for function in functions for name in options_of(function)}
    return flags


_modules, _commands = functools.cache(public_modules), functools.cache(commands)
