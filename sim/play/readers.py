"""Tells, from the code that reads a clock, which time it has to be shown."""

import linecache
import re
import sys
from enum import Enum, auto
from functools import cache
from types import CodeType, FrameType

_STACK = re.compile(
    r"sim|mock_mcp|lang(chain|graph|smith)\w*|(fast)?mcp|anyio|http(x|core)\d?|urllib3|aiohttp|uvicorn"
    r"|openai|anthropic|pydantic\w*|mlflow|opentelemetry|structlog|loguru|rich|genai_prices|tenacity|hypothesis"
)
_SIGNERS = {"botocore", "aiobotocore", "google", "azure", "jwt", "jose", "oauthlib", "authlib"}
_PRINTS_THE_DATE = re.compile(r"now\([\w.=]*\)(\.(strftime|isoformat|date)\(|[:}])|date\.today\(")


class Reader(Enum):
    FORGETS = auto()
    """It compares no reading with one of another episode."""
    PRINTS = auto()
    """Nor does this, which turns the date straight into text."""
    MAY_KEEP = auto()
    """It may, as a throttle does. This is any code that we do not know."""
    SIGNS = auto()
    """Another machine will hold the date against its own."""


def reader_of(frame: FrameType, wall: bool) -> Reader:
    while frame.f_code.co_name == "current_time" and frame.f_back:  # anyio reads it for its caller
        frame = frame.f_back
    if (package := _unknown_package(str(frame.f_globals.get("__name__")))) is None:
        return Reader.FORGETS
    return _reader(package, frame.f_code, frame.f_lineno, wall)


@cache
def _unknown_package(module: str) -> str | None:
    package = module.partition(".")[0]
    return None if package in sys.stdlib_module_names or _STACK.fullmatch(package) else package


@cache
def _reader(package: str, code: CodeType, line: int, wall: bool) -> Reader:
    names = set(code.co_names)
    if wall and (package in _SIGNERS or (names & {"hmac", "jwt", "sign"} and "sleep" not in names)):
        return Reader.SIGNS
    prints = wall and _PRINTS_THE_DATE.search(linecache.getline(code.co_filename, line))
    return Reader.PRINTS if prints else Reader.MAY_KEEP
