"""The wrappers that a user asks for: as text, as objects, and as a file names them."""

import ast
import dataclasses
import functools
import importlib
import inspect
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from baselines._arguments import options_of, takes_any_keyword
from baselines._envs.games import is_game
from baselines._envs.old_protocol import as_gymnasium_env
from baselines._errors import UsageError, suggest
from baselines._limits import check_option
from baselines._storage.stored_text import may_name_path_or_module

_GYMNASIUM = "gymnasium.wrappers"
_STOCK_MODULES = (_GYMNASIUM, *(f"baselines.common.{kind}wrappers" for kind in ("", "atari_", "retro_")))
# These write files, open windows or import other frameworks.
_NOT_FOR_FILES = re.compile(r"_.*|.*Monitor|RecordVideo|MovieRecord|HumanRendering|ArrayConversion|(Jax|Numpy)To.*")
_FORM = "Write Name or module:Name, with any keywords as in 'TimeLimit(max_episode_steps=50)'."
_WORDS = {"true": True, "false": False, "null": None}


@dataclass(frozen=True)
class UserWrapper:
    text: str
    """`module:Name(key=value)`, with no module for Gymnasium's. One that no text can describe is `<its name>`."""
    function: Callable[[Any], Any] | None = field(default=None, compare=False, repr=False)
    """None for one that a file names, but only the user may give."""

    @property
    def is_nameless(self) -> bool:
        return self.text.startswith("<")


def given_wrappers(wrappers: Iterable[Any]) -> tuple[UserWrapper, ...]:
    """From the user's own word, which may take imports."""
    return tuple(_of_object(x) if callable(x) else x if isinstance(x, UserWrapper) else _found(x) for x in wrappers)


def stored_wrappers(wrappers: Iterable[Any]) -> tuple[UserWrapper, ...]:
    """From a file. Only harmless wrapper classes of Gymnasium's or ours get their function."""
    return tuple(map(_stored, wrappers))


def check_are_given(wrappers: Sequence[UserWrapper], source: str, python_call: str) -> None:
    withheld = [wrapper for wrapper in wrappers if wrapper.function is None]
    if not withheld:
        return
    names = ", ".join(wrapper.text for wrapper in wrappers)
    if any(wrapper.is_nameless or wrapper.text.startswith("__main__:") for wrapper in withheld):
        raise UsageError(
            f"{source} needs the wrappers {names}, and only the script that trained it has {withheld[0].text}. Pass "
            f"them all to {python_call} as wrappers, or give each as --wrapper=module:Name."
        )
    flags = shlex.join(f"--wrapper={wrapper.text}" for wrapper in wrappers)
    raise UsageError(
        f"{source} needs the wrapper {withheld[0].text}, which a file can't choose to run. If you trust it, give "
        f"{flags}, or in Python pass wrappers={[wrapper.text for wrapper in wrappers]} to {python_call}."
    )


def wrapped(env: Any, wrappers: Sequence[UserWrapper]) -> Any:
    for wrapper in wrappers:
        function: Any = wrapper.function
        inner = env if is_game(env) else as_gymnasium_env(env)
        try:
            env = function(inner)
        except Exception as error:
            spaces = f"observations of {inner.observation_space} and actions of {inner.action_space}"
            raise UsageError(
                f"The wrapper {wrapper.text} can't be applied: {type(error).__name__}: {str(error).rstrip('.')}. Check "
                f"its keywords, and that it suits {'a PettingZoo env' if is_game(inner) else spaces}."
            ) from error
        if not hasattr(env, "step"):
            raise UsageError(f"The wrapper {wrapper.text} returned {env!r:.60}. Let it return the wrapped env.")
        if isinstance(env, gymnasium.wrappers.NormalizeObservation):
            raise UsageError(f"A model can't keep the statistics of the wrapper {wrapper.text}. Use --normalize.")
    return env


def _stored(item: Any) -> UserWrapper:
    if isinstance(item, str) and item.startswith("<"):
        return UserWrapper(item)
    module, name, keywords = _parts(item)
    check_option("frame_stack", keywords.get("stack_size"))
    withheld = UserWrapper(_text(module, name, keywords))
    has_path = any(isinstance(x, str) and may_name_path_or_module(key, x) for key, x in keywords.items())
    if module not in _STOCK_MODULES or _NOT_FOR_FILES.fullmatch(name) or "." in name or has_path:
        return withheld
    kind = getattr(importlib.import_module(module), name, None)
    if not (isinstance(kind, type) and issubclass(kind, gymnasium.Wrapper)):
        return withheld
    return dataclasses.replace(withheld, function=functools.partial(kind, **keywords))


def check_stock_name(wrapper: UserWrapper) -> None:
    """A misspelt name needs a suggestion, rather than the advice to repeat it."""
    if not wrapper.is_nameless:
        module, name, _ = _parts(wrapper.text)
        if module in _STOCK_MODULES and not _NOT_FOR_FILES.fullmatch(name):
            _member(module, name)


def _found(item: Any) -> UserWrapper:
    module, name, keywords = _parts(item)
    function = _member(module, name)
    _check_keywords(name, function, keywords)
    return UserWrapper(_text(module, name, keywords), functools.partial(function, **keywords))


def _of_object(function: Any) -> UserWrapper:
    inner, keywords = function, {}
    if isinstance(function, functools.partial) and not function.args:
        inner, keywords = function.func, function.keywords
    module, name = str(getattr(inner, "__module__", "")), getattr(inner, "__name__", type(inner).__name__)
    if getattr(sys.modules.get(module), name, None) is inner and _is_literal(keywords):
        return UserWrapper(_text(_public(module), name, keywords), function)
    return UserWrapper(f"<{name.strip('<>')}>", function)


def _member(module: str, name: str) -> Any:
    try:
        home = importlib.import_module(module)
        function: Any = home
        for part in name.split("."):
            function = getattr(function, part, None)
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise UsageError(
            f"The wrapper {module}:{name} can't be imported ({error}). Install its module, or start in its folder."
        ) from error
    if not callable(function):
        names = getattr(home, "__all__", None) or [key for key, x in vars(home).items() if callable(x)]
        advice = suggest(name, names, "One of your own is module:Name." if module == _GYMNASIUM else None)
        raise UsageError(f"There is no wrapper {name!r} in {module}. {advice}")
    return function


def _check_keywords(name: str, function: Any, keywords: Mapping[str, Any]) -> None:
    call = function.__init__ if inspect.isclass(function) else function
    try:
        options = list(options_of(call).values())
    except ValueError:  # compiled code may have no signature
        return
    known = {option.name: option for option in options[1 if call is function else 2 :]}
    for key in (key for key in keywords if key not in known and not takes_any_keyword(call)):
        advice = suggest(key, known) if known else "It takes none."
        raise UsageError(f"The wrapper {name} has no keyword {key!r}. {advice}")
    for key in (key for key in known if key not in keywords and known[key].default is inspect.Parameter.empty):
        raise UsageError(f"The wrapper {name} needs the keyword {key}. Give it as in '{name}({key}=...)'.")


def _parts(item: Any) -> tuple[str, str, dict[str, Any]]:
    """The module, the name and the keywords, of text or of `{text: keywords}`."""
    text, more = next(iter(item.items())) if isinstance(item, dict) and len(item) == 1 else (item, None)
    match = re.fullmatch(r"(\w+(?:\.\w+)*)(?::(\w+(?:\.\w+)*))?\s*(\(.*\))?", str(text).strip(), re.DOTALL)
    try:
        if not (isinstance(text, str) and match):
            raise ValueError
        call = ast.parse(f"f{match[3] or '()'}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)) or call.args:
            raise ValueError
        keywords = {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords} | (more or {})
        if not (all(map(str.isidentifier, keywords)) and _is_literal(keywords)):
            raise ValueError
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise UsageError(f"{item!r:.200} is no wrapper with plain keywords. {_FORM}") from None
    module, name = (match[1], match[2]) if match[2] else match[1].rpartition(".")[::2]
    return _public(module or _GYMNASIUM), name, keywords


def _literal(node: ast.expr) -> Any:
    """A bare word is text, as in a flag."""
    return _WORDS.get(node.id, node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)


def _is_literal(keywords: Mapping[str, Any]) -> bool:
    try:
        return bool(ast.literal_eval(repr(keywords)) == keywords)
    except (ValueError, SyntaxError):
        return False


def _public(module: str) -> str:
    return _GYMNASIUM if re.fullmatch(r"gymnasium\.wrappers\.(?!vector)\w+", module) else module


def _text(module: str, name: str, keywords: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{key}={value!r}" for key, value in sorted(keywords.items()))
    return ("" if module == _GYMNASIUM else f"{module}:") + name + (f"({listed})" if listed else "")
