"""The sheets of an .xlsx workbook, with each cell as the text that was typed, as far as that can be told."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from itertools import repeat
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from mock_mcp.errors import BadInput, describe
from sim.tables.table import AS_TEXT, Dated, Grid, Unreadable
from sim.text.display import clipped

MAX_UNPACKED = 400_000_000
MAX_RATIO = 100
"""Of unpacked to packed size, above ten megabytes. Real workbooks stay below about 30."""


_FORMULA = re.compile(rb"<(?:\w{1,20}:)?f[ >/]")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}[0-9]{1,7}:[A-Z]{1,3}[0-9]{1,7})"')
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^]]*\]')


def sheet_grids(source: str, content: bytes) -> list[Grid]:
    with _refusing(source):
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked > min(MAX_UNPACKED, max(10_000_000, MAX_RATIO * len(content))):
            raise BadInput(
                f"{source}: it unpacks to {unpacked:,} bytes; the limit is {MAX_UNPACKED:,}, and {MAX_RATIO} "
                "times its size. Split it, or save it as CSV"
            )
        sheets = _open(content, values=True).worksheets
    return [Grid(source, _rows(source, content, sheet), sheet.title) for sheet in sheets]


def _open(content: bytes, *, values: bool) -> Any:
    book: Any = load_workbook(io.BytesIO(content), read_only=True, data_only=values, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some writers state a size that leaves rows out
    return book


def _rows(source: str, content: bytes, sheet: Any) -> Iterator[list[str]]:
    with _refusing(source):
        # The quick, read-only mode tells neither of merged cells nor of formulas that have no value.
        xml = sheet._get_source().read()
        spans = (range_boundaries(found.decode()) for found in _MERGED.findall(xml))
        merged: dict[Any, list[Any]] = {}
        for left, top, _, bottom in spans:
            merged.setdefault(top, []).append((left, bottom))
        formulas = (
            _open(content, values=False)[sheet.title].iter_rows() if _FORMULA.search(xml) else repeat(())
        )
        del xml
        carried: dict[int, tuple[str, int]] = {}
        for number, (cells, written) in enumerate(zip(sheet.iter_rows(), formulas, strict=False), 1):
            row = [_text(cell) if cell.value is not None else "" for cell in cells]
            for at, cell in enumerate(written):
                if cell.data_type == "f" and cells[at].value is None and cells[at].data_type != "str":
                    row[at] = Unreadable(
                        f"the formula {clipped(str(cell.value), 40)} has no saved value; open and save the "
                        f"workbook, or if it is text, {AS_TEXT}"
                    )
            carried = {at: held for at, held in carried.items() if held[1] >= number}
            for at, (text, _) in carried.items() if any(row) else ():
                row += [""] * (at + 1 - len(row))
                row[at] = text
            carried |= {
                left - 1: (row[left - 1], end) for left, end in merged.get(number, ()) if left <= len(row)
            }
            yield row


def _text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"it holds the error {value}; mend the formula, or {AS_TEXT}")
    if isinstance(value, str):
        return unescape(value) if "_x0" in value else value
    if isinstance(value, bool):
        return str(value).upper()
    form = cell.number_format or ""
    bare = _LITERALS.sub("", form).lower()
    if isinstance(value, int | float):
        if abs(value) >= 1e15 or "/" in bare:
            return Unreadable(f"the spreadsheet made the number {value:g} of what was typed; {AS_TEXT}")
        number = Decimal(f"{value:.15g}")
        if "%" in bare:
            return f"{number.scaleb(2):f}%"
        return f"{number:f}".zfill(len(bare) if set(bare) == {"0"} else 0)
    if isinstance(value, time):
        return Dated(value.isoformat("seconds" if value.second else "minutes"))
    if isinstance(value, date) and "y" in bare:
        day = str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
        return day if form.replace("\\", "").lower().removesuffix(";@") == "yyyy-mm-dd" else Dated(day)
    return Unreadable(f"the spreadsheet made a date or time ({value}) of what was typed; {AS_TEXT}")


@contextmanager
def _refusing(source: str) -> Iterator[None]:
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are not read
    try:
        yield
    except BadInput:
        raise
    except Exception as error:  # a damaged part can raise nearly anything
        reason = clipped(describe(error), 100)
        raise BadInput(
            f"{source}: damaged, or not an .xlsx workbook ({reason}); save it again as one"
        ) from None
