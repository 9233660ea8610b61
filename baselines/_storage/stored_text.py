"""Telling the stored text that could choose a path to write, or a module to import."""

import re

_NAME_WITH_PARTS = re.compile(r"\.\w|\w:[^\W\d]")
_NUMBER = re.compile(r"[-+]?\d+\.\d+([eE][-+]?\d+)?")
_ENDINGS = ("path", "dir", "directory", "folder", "file", "filename", "module")


def may_name_path_or_module(name: str, text: str) -> bool:
    """Whether `text`, stored under the key `name`, looks like a path or a module, or the key says that it is one."""
    if name.lower().endswith(_ENDINGS) or "/" in text or "\\" in text or text.startswith(("~", ".")):
        return True
    return _NAME_WITH_PARTS.search(text) is not None and not _NUMBER.fullmatch(text)
