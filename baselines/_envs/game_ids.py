"""Ids of PettingZoo envs: a module of PettingZoo or mpe2, or `module:name` for the user's own."""

import importlib
import importlib.util
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

from baselines._envs.games import is_game, is_of_pettingzoo
from baselines._errors import UsageError, env_kwargs_error, import_extra, suggest

_STOCK = re.compile(r"(mpe2|pettingzoo\.[a-z]+)\.[a-z0-9_]+_v\d+")
_FUNCTIONS = ("parallel_env", "env", "raw_env")

_makers: dict[str, Callable[..., Any]] = {}


def is_game_id(name: str) -> bool:
    return name in _makers or _STOCK.fullmatch(name) is not None


def may_be_module(word: str) -> bool:
    """Whether it starts with the name of one that could be imported. Nothing is."""
    if not re.fullmatch(r"[A-Za-z_]\w*(\.\w+)*", word) or _STOCK.fullmatch(word):
        return False
    package = word.partition(".")[0]
    return package in sys.modules or importlib.util.find_spec(package) is not None


def register_game(module_name: str, name: str) -> None:
    """Let `name` stand for that env of a module, if the module is imported and has one.

    It is a class, one of PettingZoo's three functions, or the module's own name for the first of those that it has.
    """
    members = vars(sys.modules[module_name]) if module_name in sys.modules else {}
    classes = [x for x in members.values() if isinstance(x, type) and is_game(x) and x.__module__ == module_name]
    if isinstance(members.get(name), type) and is_game(members[name]):
        _makers[name] = members[name]
    elif name in (*_FUNCTIONS, module_name.rpartition(".")[2]) and any(map(_belongs_to_games, members.values())):
        functions = [members[x] for x in ([name] if name in _FUNCTIONS else _FUNCTIONS) if callable(members.get(x))]
        if not functions and name not in _FUNCTIONS and len(classes) > 1:
            names = " or ".join(f"{module_name}:{kind.__name__}" for kind in classes)
            raise UsageError(f"{module_name} holds several PettingZoo envs. Name one: {names}.")
        for maker in (functions or ([] if name in _FUNCTIONS else classes))[:1]:
            _makers[name] = maker


def find_game_id(name: str) -> str:
    if name not in _makers:
        family, _, own = name.rpartition(".")
        import_extra(name.partition(".")[0], "pettingzoo", name)
        if family == "pettingzoo.mpe":
            raise UsageError(f"PettingZoo's particle envs are now in mpe2. {_similar('mpe2', own)}")
        if not _exists(family) or not _exists(name):
            raise UsageError(f"There is no env {name!r}. {_similar(family, own)}")
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                module = importlib.import_module(name)
        except ImportError as error:
            raise UsageError(
                f"{name} needs a package that is missing ({error}). Install PettingZoo's extra "
                f"{family.rpartition('.')[2]}."
            ) from error
        _makers[name] = vars(module).get("parallel_env") or module.env
    return name


def make_game(name: str, keywords: dict[str, Any]) -> Any:
    """The PettingZoo env itself."""
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            env = _makers[find_game_id(name)](**keywords)
    except (TypeError, ValueError, AssertionError) as error:
        if not keywords or isinstance(error, UsageError):
            raise
        raise env_kwargs_error(name, keywords, error) from error
    if not is_game(env):
        raise UsageError(f"{name} gave {env!r:.60}, which is no PettingZoo env. Register a Gymnasium env under an id.")
    return env


def _belongs_to_games(member: Any) -> bool:
    return is_game(member) if isinstance(member, type) else is_of_pettingzoo(member)


def _exists(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def _similar(family: str, own: str) -> str:
    spec = importlib.util.find_spec(family)
    modules = pkgutil.iter_modules(spec.submodule_search_locations or []) if spec else ()
    known = [name for x in modules if _STOCK.fullmatch(name := f"{family}.{x.name}")]
    return suggest(f"{family}.{own}", known, "PettingZoo's families are atari, butterfly, classic and sisl.")
