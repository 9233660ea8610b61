"""Argument parsing whose every complaint is one `UsageError`."""

import argparse
import itertools
from collections.abc import Sequence
from typing import Any, NoReturn

from baselines._errors import UsageError, suggest


class Parser(argparse.ArgumentParser):
    """Takes --num-timesteps for --num_timesteps, but no abbreviations, which a later flag could break."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "))

    @property
    def flag_names(self) -> list[str]:
        return [flag[2:] for action in self._actions for flag in action.option_strings if flag.startswith("--")]

    def split(self, args: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
        """This parser's values, and the other flags with theirs."""
        known, others = self.parse_known_args(with_underscores(args))
        for before, arg in itertools.pairwise(["", *others]):
            is_value = before.startswith("--") and "=" not in before
            if not arg.startswith("--") and not is_value:
                raise UsageError(
                    f"{arg!r} belongs to no flag. Write --name=value, with quotes around spaces and commas in a list."
                )
        return known, others

    def parse(self, args: Sequence[str]) -> argparse.Namespace:
        known, others = self.parse_known_args(with_underscores(args))
        if others:
            flag = others[0].partition("=")[0]
            raise UsageError(f"There is no option {flag}. {suggest(flag, [f'--{name}' for name in self.flag_names])}")
        return known


def with_modules(args: Sequence[str]) -> list[str]:
    """The user's own arguments, in which --env and --eval_env may name a module alone. A file's never may."""
    from baselines._envs.ids import typed_id  # Gymnasium is too slow an import for --help

    def respell(before: str, arg: str) -> str:
        flag, equals, value = arg.partition("=") if arg.startswith("--") else ("", "", arg)
        if (flag or before).replace("-", "_") not in ("__env", "__eval_env") or not value:
            return arg
        return flag + equals + ",".join(map(typed_id, value.split(",")))

    return list(itertools.starmap(respell, itertools.pairwise(["", *args])))


def with_underscores(args: Sequence[str]) -> list[str]:
    def respell(arg: str) -> str:
        name, equals, value = arg[2:].partition("=")
        return f"--{name.replace('-', '_')}{equals}{value}"

    return [respell(arg) if arg.startswith("--") else arg for arg in args]
