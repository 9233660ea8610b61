"""Arithmetic from text, such as `2048 * 4` or `lambda f: 3e-4 * f`. The text is parsed and never run."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from baselines._errors import UsageError

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "minimum": min,
    "maximum": max,
    "abs": abs,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "cos", "sin")},
}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_FAILURES = (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError)


class Formula:
    """A function of one number, from text like `lambda f: 3e-4 * f`. Unlike a lambda, it can show its source."""

    def __init__(self, source: str) -> None:
        self.source = source.strip()
        try:
            function = ast.parse(self.source, mode="eval").body
            if not isinstance(function, ast.Lambda) or len(function.args.args) != 1:
                raise ValueError("it must be a lambda with one argument")
            self._function = _translate(function.body, function.args.args[0].arg)
        except _FAILURES as error:
            raise UsageError(
                f"{source!r} is not a schedule: {error}. Use arithmetic, if-else and {', '.join(_FUNCTIONS)}, "
                'as in "lambda f: 3e-4 * f".'
            ) from None

    def __call__(self, x: float) -> float:
        try:
            return float(self._function(x))
        except _FAILURES as error:
            raise UsageError(f"{self.source!r} fails at {x:g}: {error}. Make it hold from 1 down to 0.") from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and other.source == self.source

    def __hash__(self) -> int:
        return hash(self.source)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Formula, (self.source,)

    def __repr__(self) -> str:
        return self.source


def calculate(text: str) -> float | None:
    """The value of arithmetic on numbers, or None if `text` is anything else."""
    try:
        return float(_translate(ast.parse(text.strip(), mode="eval").body, None)(0))
    except _FAILURES:
        return None


def _translate(node: ast.expr, variable: str | None) -> Callable[[float], Any]:
    def apply(function: Callable[..., Any], *operands: ast.expr) -> Callable[[float], Any]:
        parts = [_translate(operand, variable) for operand in operands]
        return lambda x: function(*(part(x) for part in parts))

    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return lambda x: float(number)
        case ast.Name(id=name) if name == variable:
            return lambda x: x
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return apply(_OPERATORS[type(op)], left, right)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return apply(_OPERATORS[type(sign)], operand)
        case ast.IfExp(test, body, orelse):
            holds, then, otherwise = (_translate(part, variable) for part in (test, body, orelse))
            return lambda x: then(x) if holds(x) else otherwise(x)
        case ast.Call(function, operands, []) if _plain_name(function) in _FUNCTIONS:
            return apply(_FUNCTIONS[_plain_name(function)], *operands)
        case _ if _plain_name(node) in _CONSTANTS:
            return lambda x: _CONSTANTS[_plain_name(node)]
    raise ValueError(f"{ast.unparse(node)} is not allowed")


def _plain_name(node: ast.expr) -> str:
    """`sqrt` for `sqrt`, `np.sqrt` and `math.sqrt`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="np" | "math"), attr=name):
            return name
    return ""
