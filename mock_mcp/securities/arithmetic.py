"""The `calculate` tool: arithmetic on a parsed expression, with nothing executed and every size bounded."""

import ast
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal, DecimalException, localcontext
from typing import Annotated

from pydantic import Field

from mock_mcp.events import Json
from mock_mcp.securities.desk import Desk, world
from mock_mcp.world import Rejected

# Decimal, so that 0.1 + 0.2 is 0.3. Its fixed precision and range also bound the work of any power.
_CONTEXT = Context(prec=34, Emax=29, rounding=ROUND_HALF_UP)
_OPERATORS: dict[type[ast.AST], Callable[..., Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_USAGE = "use numbers without commas or units, + - * / **, brackets, abs, min, max and round"


@world.read
def calculate(ctx: Desk, expression: Annotated[str, Field(min_length=1, max_length=300)]) -> Json:
    """Works out an expression such as `round((71500 - 68000) / 68000 * 100, 1)`.

    It takes numbers without commas or units, + - * / **, brackets, abs, min, max and round.
    """
    try:
        with localcontext(_CONTEXT):
            value = _value(ast.parse(expression.strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        raise Rejected("BAD_EXPRESSION", _USAGE) from None
    except (DecimalException, OverflowError):
        raise Rejected(
            "MATH_ERROR", "a value is undefined, as in division by zero, or reaches 1e30"
        ) from None
    whole = value == value.to_integral_value()
    return {"expression": expression, "result": int(value) if whole else float(f"{value:.15g}")}


def _value(node: ast.expr) -> Decimal:
    value = +_unchecked(node)
    if not value.is_finite():
        raise OverflowError
    return value


def _unchecked(node: ast.expr) -> Decimal:
    match node:
        case ast.Constant(value=number) if type(number) in (int, float):
            return Decimal(repr(number))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left), _value(right))
        case ast.Call(ast.Name(name), args, []):
            return _apply(name, [_value(arg) for arg in args])
    raise ValueError


def _apply(function: str, values: list[Decimal]) -> Decimal:
    match function, values:
        case "abs", [value]:
            return abs(value)
        case "min", [_, _, *_]:
            return min(values)
        case "max", [_, _, *_]:
            return max(values)
        case "round", [value]:
            return value.to_integral_value()
        case "round", [value, digits] if digits == int(digits):
            return value.quantize(Decimal(1).scaleb(-digits))
    raise ValueError
