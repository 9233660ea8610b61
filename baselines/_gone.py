"""Errors that say what replaces a name of OpenAI Baselines that only had a meaning in a TensorFlow 1 graph."""

import opcode
import sys
from collections.abc import Callable, Mapping
from typing import Any


def explain_gone(module: str, replacements: Mapping[str, str]) -> Callable[[str], Any]:
    """A `__getattr__` for `module`. `replacements` has a sentence of advice for each name that is gone."""

    def missing(name: str) -> Any:
        if name not in replacements:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        message = f"{module}.{name} is gone, along with TensorFlow 1's graphs and sessions. {replacements[name]}"
        # `from module import name` drops an AttributeError's message, while `hasattr` needs an AttributeError,
        # and no class can be both that and an ImportError.
        caller = sys._getframe().f_back
        if caller and caller.f_code.co_name == "__getattr__":  # a module's own, which has passed the name on
            caller = caller.f_back
        if caller and caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]:
            raise ImportError(message, name=module)
        raise AttributeError(message, name=name)

    return missing
