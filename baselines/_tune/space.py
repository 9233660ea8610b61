"""A search space: for each option a range or a list of choices, whose draws are the texts of flags."""

import ast
import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from baselines._config import flag_text
from baselines._errors import UsageError, suggest
from baselines._flag_values import guess_value
from baselines._formulas import Formula, calculate
from baselines._sweep.values import canonical

_FORMS = "Write a list of choices, a range such as {low: 1e-5, high: 1e-2, log: true}, or null to leave it out."


@dataclass(frozen=True)
class Choices:
    texts: tuple[str, ...]

    def __str__(self) -> str:
        return ", ".join(self.texts)

    @property
    def probes(self) -> tuple[str, ...]:
        """The values to try out before the study."""
        return self.texts

    def distribution(self) -> Any:
        from optuna.distributions import CategoricalDistribution

        return CategoricalDistribution(self.texts)

    def draw(self, trial: Any, name: str) -> str:
        return self.texts[self.texts.index(trial.suggest_categorical(name, self.texts))]  # never the journal's text

    def place_of(self, text: str) -> str | None:
        """The parameter that stands for this value, if there is one."""
        return next((choice for choice in self.texts if canonical(choice) == canonical(text)), None)


@dataclass(frozen=True)
class Span:
    low: float
    high: float
    log: bool
    is_whole: bool = False
    schedule: str = "{}"
    """The flag's text, with a place for the number."""

    def __str__(self) -> str:
        shape = f", as {self.schedule.format('X')}" if self.schedule != "{}" else ""
        return f"{self.low} to {self.high}{' on a log scale' * self.log}{shape}"

    @property
    def probes(self) -> tuple[str, ...]:
        return self._text(self.low), self._text(self.high)

    def distribution(self) -> Any:
        from optuna.distributions import FloatDistribution, IntDistribution

        if self.is_whole:
            return IntDistribution(int(self.low), int(self.high), self.log)
        return FloatDistribution(self.low, self.high, self.log)

    def draw(self, trial: Any, name: str) -> str:
        suggest_number = trial.suggest_int if self.is_whole else trial.suggest_float
        return self._text(suggest_number(name, self.low, self.high, log=self.log))

    def place_of(self, text: str) -> float | None:
        value = guess_value(text)
        value = value(1) if isinstance(value, Formula) else value
        return value if type(value) in (int, float) and self.low <= value <= self.high else None

    def _text(self, number: float) -> str:
        short = min(max(float(f"{number:.5g}"), self.low), self.high)
        return str(int(number)) if self.is_whole else self.schedule.format(short)


Dimension = Choices | Span


def read_dimension(name: str, entry: Any, is_whole: bool | None, start: str | None) -> Dimension:
    """`is_whole` says whether the option takes only whole numbers, if that is known. `start` is its first value."""
    if isinstance(entry, list | tuple) and entry:
        return Choices(tuple(dict.fromkeys(map(flag_text, entry))))
    if not isinstance(entry, Mapping):
        raise UsageError(f"The search space of {name} is {entry!r}. {_FORMS}")
    for key in entry.keys() - {"low", "high", "log"}:
        raise UsageError(f"The range of {name} can't have {key}. {suggest(str(key), ['low', 'high', 'log'], _FORMS)}")
    low, high, log = _number(name, entry, "low"), _number(name, entry, "high"), entry.get("log", False)
    if not isinstance(log, bool):
        raise UsageError(f"In the range of {name}, log is {log!r}. Write true or false.")
    if low >= high:
        raise UsageError(f"The range of {name} goes from {low} to {high}. Make low the smaller one.")
    if log and low <= 0:
        raise UsageError(f"The range of {name} is on a log scale, and starts at {low}. Raise low above 0.")
    if is_whole is None:
        is_whole = isinstance(low, int) and isinstance(high, int)
    if is_whole and (low % 1 or high % 1):
        raise UsageError(f"The range of {name} goes from {low} to {high}. It takes whole numbers, so round them.")
    return Span(int(low), int(high), log, True) if is_whole else Span(low, high, log, False, _schedule_like(start))


def _number(name: str, entry: Mapping[str, Any], key: str) -> float:
    value = entry.get(key)
    number = calculate(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or not math.isfinite(number):
        raise UsageError(f"The range of {name} needs a number for {key}, and has {value!r}. {_FORMS}")
    return number


def _schedule_like(start: str | None) -> str:
    """A rate that decays in the preset should do so in the trials. The number that is drawn is its first value."""
    if not isinstance(formula := guess_value(start or ""), Formula):
        return "{}"
    function: Any = ast.parse(formula.source, mode="eval").body
    shape, head = function.body, f"lambda {function.args.args[0].arg}:"
    if isinstance(shape, ast.BinOp) and isinstance(shape.op, ast.Mult) and isinstance(shape.left, ast.Constant):
        shape = shape.right
    with contextlib.suppress(ZeroDivisionError):  # a schedule that starts at 0 has no such first value
        factor = 1 / Formula(f"{head} {ast.unparse(shape)}")(1)
        product = ast.unparse(ast.BinOp(ast.Name("{}"), ast.Mult(), shape))
        return f"{head} {product}" + (f" * {factor}" if factor != 1 else "")
    return "{}"
