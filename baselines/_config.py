"""Settings in a YAML file, whose values mean what they would as flags.

PyYAML only finds the structure. By its own rules `3e-4` would be text, `010` eight, `1:30` ninety and `no` false.
"""

import json
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from baselines._arguments import PathLike, is_plain
from baselines._errors import UsageError
from baselines._flag_values import SWITCH_WORDS, guess_value
from baselines._formulas import Formula, calculate
from baselines._limits import CONFIG_BYTES, CONFIG_VALUES
from baselines._storage.atomic import write_text

_SYNONYMS = {"total_timesteps": "num_timesteps", "wrapper": "wrappers"}
_OF_USERS_CODE = ("env_kwargs", "wrappers")  # no option's type says what their words mean
_WORDS = {"": None, "~": None, ".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}
_ADVICE = {
    r"'\t'": "Indent with spaces.",
    "expected ':'": "Put a space after each colon, also in the line before.",
    "double-quoted scalar": "Put text with backslashes in single quotes.",
}
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = [_TAG + kind for kind in ("str", "int", "float", "bool", "null", "seq", "map")]
_BARE_FORMULA = re.compile(r"^( *(?:[\w-]+:|-) +)(lambda \w+ *:[^#'\r\n]*)", re.MULTILINE)  # YAML trips on its colon


def read_config(path: PathLike, as_text: bool = False) -> dict[str, Any]:
    """The settings under their flags' names. `as_text` leaves single values as text, for an option's type to decide."""
    try:
        with open(Path(path).expanduser(), "rb") as file:
            content = file.read(CONFIG_BYTES.most + 1)
        CONFIG_BYTES.check(len(content), "it is too long", "Name a file of settings.")
        root = yaml.compose(_BARE_FORMULA.sub(r"\1'\2'", content.decode("utf-8-sig")), _Loader)
        if not isinstance(root, yaml.MappingNode):
            found = "no settings" if root is None else "a list" if isinstance(root, yaml.SequenceNode) else "only text"
            raise UsageError(f"it holds {found}. Write one setting on each line, as in lr: 3e-4.")
        return _Reader().settings(root, as_text)
    except OSError as error:
        cause = f"{error.strerror}. Check the path."
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. Save it as that."
    except RecursionError:
        cause = "it is nested too deeply, or an alias holds itself. Flatten it."
    except yaml.MarkedYAMLError as error:
        advice = next(
            (text for sign, text in _ADVICE.items() if sign in str(error)), "Check the indentation and the quotes."
        )
        cause = f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}. {advice}"
    except yaml.YAMLError:
        cause = "it holds characters that YAML doesn't allow. Save it as UTF-8 text."
    except UsageError as error:
        cause = str(error)
    raise UsageError(f"The config {os.fspath(path)} can't be read: {cause}")


def write_config(path: PathLike, values: Mapping[str, Any], comment: str = "") -> None:
    """A file from which `read_config` gives `values`, in their order. They are plain values, formulas or paths."""
    printable = ("".join(filter(str.isprintable, line)) for line in comment.splitlines())
    write_text(path, "".join(f"# {line}".rstrip() + "\n" for line in printable) + _dumped(values))


def flag_text(value: Any) -> str:
    """What follows `--name=` for a value of a config."""
    if isinstance(value, list | tuple | dict):
        return _literal(value) if guess_value(_literal(value)) == value else json.dumps(value, default=str)
    return json.dumps(value) if isinstance(value, float) else str(value)


def reads_back(name: str, value: Any) -> bool:
    """Whether a config gives exactly this value back. A few tuples would come back as lists."""
    try:
        root: Any = yaml.compose(_dumped({name: value}), _Loader)
        return repr(_Reader().settings(root, False)[name]) == repr(value)
    except (UsageError, yaml.YAMLError):
        return False


def _dumped(values: Mapping[str, Any]) -> str:
    return yaml.dump(dict(values), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)


def _literal(value: Any) -> str:
    """`repr`, with infinities as Python can read them."""
    return re.sub(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|\binf\b""", lambda match: match[1] or "1e999", repr(value))


def _plain_value(text: str) -> Any:
    """Of a word without quotes. `1-1` and `2024/10` may be names, so only a product counts as arithmetic here."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if "*" in text and (number := calculate(text)) is not None:
        return int(number) if number.is_integer() else number
    return text if text.startswith("lambda ") else guess_value(text)


class _Loader(yaml.SafeLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return ""  # so a tag is one that the file spells out


class _Reader:
    """It counts what it makes, since a few aliases can stand for billions of values."""

    def __init__(self) -> None:
        self._count = 0

    def settings(self, root: yaml.MappingNode, as_text: bool) -> dict[str, Any]:
        for key, node in root.value:
            if isinstance(node, yaml.MappingNode) and re.search(r"-v\d+$|^atari$", str(key.value)):
                raise UsageError(
                    f"its settings stand under {key.value}, as in RL Zoo's files. A config is for one env: move them "
                    "to the top level, and name the env with the key env."
                )
        settings = {}
        for name, node in self._entries(root, False).items():
            is_text = as_text and isinstance(node, yaml.ScalarNode) and not node.tag and node.value not in _WORDS
            settings[name] = node.value.strip() if is_text else self._value(node, name in _OF_USERS_CODE)
        return settings

    def _value(self, node: yaml.Node, is_users: bool) -> Any:
        self._note(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, is_users) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            entries = self._entries(node, is_users).items()
            return {key: self._value(item, is_users or key in _OF_USERS_CODE) for key, item in entries}
        if node.value.startswith("lambda ") and not is_users:
            return Formula(node.value)
        if node.tag == _TAG + "str" or (getattr(node, "style", None) and not node.tag):
            return node.value
        if is_users and node.value.lower() in SWITCH_WORDS:
            meant = str(SWITCH_WORDS[node.value.lower()]).lower()
            raise UsageError(f"{_line(node)}: {node.value} may be a switch or a word. Write {meant}, or quote it.")
        return _plain_value(node.value)

    def _entries(self, node: yaml.MappingNode, is_users: bool) -> dict[Any, yaml.Node]:
        merged: dict[Any, yaml.Node] = {}
        own: dict[Any, yaml.Node] = {}
        self._note(node)
        for key, item in node.value:
            self._note(key)
            if not isinstance(key, yaml.ScalarNode):
                raise UsageError(f"{_line(key)}: a key must be a name. Write name: value.")
            if key.value == "<<" and isinstance(item, yaml.MappingNode):
                merged |= self._entries(item, is_users)
                continue
            name: Any = key.value
            if not is_users:
                name = name.lstrip("-").replace("-", "_")
                name = _SYNONYMS.get(name, name)
            elif not key.style and isinstance(number := _plain_value(name), int | float):
                name = number
            if name in own:
                raise UsageError(f"{_line(key)}: {name} is set twice. Keep one.")
            own[name] = item
        return merged | own

    def _note(self, node: yaml.Node) -> None:
        self._count += 1
        CONFIG_VALUES.check(self._count, "it holds too many values", "Shorten it, or use fewer aliases.")
        if node.tag and node.tag not in _PLAIN_TAGS:
            tag = node.tag.replace(_TAG, "!!")
            raise UsageError(f"{_line(node)}: a config holds no objects, so {tag} can't be used. Write a plain value.")


def _line(node: yaml.Node) -> str:
    return f"line {node.start_mark.line + 1}"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, Formula | os.PathLike):
            data = str(data)
        if isinstance(data, str):
            is_itself = isinstance(read := _plain_value(data), str) and read == data
            return self.represent_scalar(_TAG + "str", str(data), None if is_itself else "'")
        if isinstance(data, tuple) and is_plain(data) and re.fullmatch(r"[-+\w.,' ()\[\]]+", _literal(data)):
            return self.represent_scalar(_TAG + "str", _literal(data))
        if isinstance(data, list | tuple):
            is_short = all(isinstance(item, int | float) or re.fullmatch(r"\w+", str(item)) for item in data)
            return self.represent_sequence(_TAG + "seq", data, flow_style=is_short)
        return super().represent_data(data.tolist() if hasattr(data, "tolist") else data)
