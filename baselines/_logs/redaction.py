"""Keeping credentials out of what leaves the machine."""

import os
import re
from typing import Any

HIDDEN = "..."
"""It reads as a path, so whoever loads a model that has it is asked for the real value."""

_NAMES = (
    r"passw(or)?d|passphrase|secret|credential|cookie|authoriz|(api|access|private|licen[cs]e)_?key"
    r"|(?<![a-z])(pass|pwd?|pin|auth|login|licen[cs]e|dsn|headers)(?![a-z])|token(?![a-z])|(?<!\w)key(?!\w)"
)
_SECRET_NAME = re.compile(_NAMES, re.IGNORECASE)
# A URI, user:password@host, password=..., an HTTP header, or a long run of letters and digits.
_SECRET_TEXT = re.compile(
    rf"://|:\S+@|({_NAMES})\w*['\"]?\s*[=:]|\b(bearer|basic) \S|(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{{20}}", re.IGNORECASE
)
_URI = re.compile(r"(\w+://)(?:\S*@)?([^\s?#]*)\S*")
_SHORTEST_SECRET = 8
_IDS, _ID = ("env", "env_id", "eval_env"), re.compile(r"[\w.:/-]+-v\d+")  # which can be as long as a token


def redacted(value: Any, name: str = "") -> Any:
    """A tree of settings, with `HIDDEN` for each value that is named like a credential or looks like one."""
    if value is None or isinstance(value, bool) or (name in _IDS and _ID.fullmatch(str(value))):
        return value
    if _SECRET_NAME.search(name):
        return HIDDEN
    if isinstance(value, dict):
        return {key: redacted(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(redacted, value))
    is_secret = isinstance(value, str) and (_SECRET_TEXT.search(value) or any(x in value for x in _in_environment()))
    return HIDDEN if is_secret else value


def redacted_message(text: str) -> str:
    """An error's text, without the passwords and queries of its URIs."""
    for secret in _in_environment():
        text = text.replace(secret, HIDDEN)
    return _URI.sub(r"\1\2", text)


def _in_environment() -> list[str]:
    named = (name for name in os.environ if name != "PWD" and (_SECRET_NAME.search(name) or name.endswith("_KEY")))
    return [value for name in named if len(value := os.environ[name]) >= _SHORTEST_SECRET]
