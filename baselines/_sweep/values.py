"""The values of a swept flag: where one ends, when two are the same, and how a folder's name shows them."""

import ast
import hashlib
import pprint
import re
import sys
from collections.abc import Iterable, Mapping

from baselines._errors import UsageError
from baselines._flag_values import guess_value
from baselines._formulas import Formula, calculate

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_QUOTES = ("'", '"')
_LISTS = ("info_keywords", "log_format")
"""Their commas are those of one value."""
_LONGEST_VALUE, _LONGEST_NAME = 32, 160


def split_values(name: str, text: str) -> list[str]:
    """Split at the commas outside brackets and quotes. Quotes around a whole value are dropped, and so are repeats."""
    if name in _LISTS and not text.startswith(("[", *_QUOTES)):
        return [text]
    values = []
    for part in map(str.strip, _parts(name, text)):
        value = part[1:-1] if part.startswith(_QUOTES) and part.endswith(part[0]) else part
        if not value:
            raise UsageError(f"--{name}={text} has an empty value. Put one comma, and no space, between two values.")
        values.append(value)
    return distinct(values)


def distinct(texts: Iterable[str]) -> list[str]:
    values: dict[str, str] = {}
    for text in texts:
        values.setdefault(canonical(text), text)
    return list(values.values())


def _parts(name: str, text: str) -> list[str]:
    parts, awaited, is_escaped = [""], [""], False
    for character in text:
        if awaited[-1] in _QUOTES:
            if character == awaited[-1] and not is_escaped:
                awaited.pop()
            is_escaped = character == "\\" and not is_escaped
        elif character == awaited[-1]:
            awaited.pop()
        elif character in _CLOSERS:
            awaited.append(_CLOSERS[character])
        elif character in _QUOTES and (awaited[-1] or not parts[-1].strip()):  # not an apostrophe in a word
            awaited.append(character)
        elif character == "," and not awaited[-1]:
            parts.append("")
            continue
        parts[-1] += character
    if awaited[-1]:
        raise UsageError(f"--{name}={text} lacks a closing {awaited[-1]}. Add it, and quote the flag for the shell.")
    return parts


def canonical(text: str) -> str:
    """One spelling for all that mean the same, such as 1e-3 and 0.001."""
    value = guess_value(text)
    if isinstance(value, str) and re.search(r"\d", text) and (number := calculate(text)) is not None:
        value = number
    if isinstance(value, Formula):
        return ast.unparse(ast.parse(value.source))
    if isinstance(value, str):
        return text
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return pprint.pformat(value, width=sys.maxsize)  # it sorts the keys of dicts


def folder_name(env_id: str, alg: str, options: Mapping[str, str], seed: int) -> str:
    """`<env>/<alg>[_<option>=<value>...]-<seed>`. Whatever a name can't show in full is told apart by a digest."""
    method = _without_module(alg) + "".join(
        f"_{_shown(name)}={_shown(canonical(options[name]))}" for name in sorted(options)
    )
    if len(method) > _LONGEST_NAME:
        method = f"{method[:_LONGEST_NAME]}@{_digest(method)}"
    return f"{_without_module(env_id)}/{method}-{seed}"


def _without_module(name: str) -> str:
    return re.sub(r"[^\w.-]|^\.", "+", name.rpartition(":")[2])


def _shown(text: str) -> str:
    # Capitals count as unsafe, because some file systems ignore case.
    safe = re.sub(r"[^a-z0-9._-]+", "_", text.lower()).strip("_")[:_LONGEST_VALUE]
    return text if safe == text else f"{safe}@{_digest(text)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
