"""The sheets of an .xlsx workbook, with each cell as the text that was typed, as far as that can be told.

openpyxl's parser is used without `load_workbook`, which has no limits, drops rows that are out of order,
gives a cell's formula or its value but never both, and fails on styles that other programs write.
"""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from decimal import Decimal
from itertools import repeat
from typing import IO, Any
from xml.etree.ElementTree import Element, fromstring, iterparse
from xml.parsers import expat
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import range_boundaries
from openpyxl.utils.datetime import from_excel
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.xml.constants import ARC_STYLE

from mock_mcp.errors import BadInput, describe
from sim.golden.tables.limits import MAX_COLUMNS, MAX_DEPTH, MAX_RATIO, MAX_ROWS, MAX_UNPACKED, too_large
from sim.golden.tables.table import AS_TEXT, Dated, Grid, Unreadable
from sim.text.display import clipped

_MERGED = re.compile(rb'mergeCell ref="([A-Z0-9]+:[A-Z0-9]+)"')  # they stand below the last row
# What Excel escapes. Any other _xHHHH_ was typed so, and openpyxl may have taken off its own escape.
_ESCAPED = re.compile("_x(00[01][0-9A-Fa-f]|005[Ff])_")
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^]]*\]')
# Korean, Japanese and Chinese Excel know these dates by number alone. Only 31 has a year in all of them.
_KNOWN_FORMATS = BUILTIN_FORMATS | dict.fromkeys([*range(27, 37), *range(50, 59)], "m d") | {31: "yyyy m d"}


def sheet_grids(source: str, content: bytes) -> list[Grid]:
    with _refusing(source):
        reader = ExcelReader(io.BytesIO(content), read_only=True, keep_links=False)
        reader.archive = _Archive(source, content)
        _check_size(source, reader.archive, len(content))
        reader.read_manifest()
        reader.read_workbook()
        reader.read_strings()
        formats = _number_formats(reader.archive)
        return [
            Grid(source, _rows(source, reader, part.target, formats), sheet.name)
            for sheet, part in reader.parser.find_sheets()
            if part.Type.endswith("/worksheet")
        ]


def _check_size(source: str, archive: ZipFile, packed: int) -> None:
    """Before anything is built of it. A part cannot unpack to more than it says."""
    unpacked = sum(part.file_size for part in archive.infolist())
    if unpacked > min(MAX_UNPACKED, max(10_000_000, MAX_RATIO * packed)):
        raise BadInput(
            f"{source}: it unpacks to {unpacked:,} bytes; the limit is {MAX_UNPACKED:,}, and {MAX_RATIO} "
            "times its size. Split it, or save it as CSV"
        )


class _Archive(ZipFile):
    """Checks each part that is asked for. The others, such as pictures, may hold anything."""

    def __init__(self, source: str, content: bytes) -> None:
        super().__init__(io.BytesIO(content))
        self._source = source

    def open(self, name: Any, *args: Any, **options: Any) -> IO[bytes]:
        with super().open(name) as part:
            _check_xml(self._source, part.read())
        return super().open(name, *args, **options)


def _check_xml(source: str, xml: bytes) -> None:
    depth = 0

    def enter(*_: object) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_DEPTH:
            raise too_large(source, MAX_DEPTH, "levels of XML", "save it again as an .xlsx workbook")

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares an XML entity")

    parser = expat.ParserCreate()
    parser.ordered_attributes = True  # a list is made sooner than a dict
    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.EntityDeclHandler = refuse_entity
    parser.Parse(xml, True)


class _Parser(WorkSheetParser):
    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        """`parse` would read the sheet's filters and settings too, and refuses some that Excel writes."""
        for _, element in iterparse(self.source):
            if element.tag == ROW_TAG:
                yield self.parse_row(element)  # type: ignore[arg-type]
                element.clear()

    def parse_cell(self, element: Element) -> Any:
        return super().parse_cell(element) | {"formula": element.findtext(FORMULA_TAG)}


def _rows(source: str, reader: ExcelReader, part: str, formats: dict[int, str]) -> Iterator[list[str]]:
    """The size that a sheet claims is not believed. A cell merged downwards is in each of its rows."""
    with _refusing(source):
        xml = reader.archive.read(part)
        bottoms = {}
        for area in _MERGED.findall(xml):
            left, top, _, bottom = range_boundaries(area.decode())
            bottoms[top, left] = bottom or 0
        carried: dict[int, tuple[str, int]] = {}
        above = given = 0
        for number, cells in _Parser(io.BytesIO(xml), reader.shared_strings, data_only=True).rows():
            if number <= above:
                raise ValueError(f"row {number} follows row {above}")
            if (above := number) > MAX_ROWS:
                raise too_large(source, MAX_ROWS, "rows")
            if any(cell["column"] > MAX_COLUMNS for cell in cells):
                raise too_large(source, MAX_COLUMNS, "columns", "remove those that are not needed")
            texts = {
                cell["column"]: text
                for cell in cells
                if (text := _text(cell, formats.get(cell["style_id"], "General"), reader.wb.epoch))
            }
            if texts:  # cells that only have a format take no room
                carried = {at: held for at, held in carried.items() if held[1] >= number}
                texts |= {at: text for at, (text, _) in carried.items()}
                carried |= {at: (texts[at], bottoms[number, at]) for at in texts if (number, at) in bottoms}
                yield from repeat([], number - given - 1)
                yield [texts.get(at + 1, "") for at in range(max(texts))]
                given = number


def _text(cell: dict[str, Any], form: str, epoch: datetime) -> str:
    value, kind = cell["value"], cell["data_type"]
    if value is None:
        if kind == "str" or cell["formula"] is None:
            return ""
        return Unreadable(
            f"the formula ={clipped(cell['formula'], 40)} has no saved value; open and save the workbook, "
            f"or if it is text, {AS_TEXT}"
        )
    match kind:
        case "s":
            return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
        case "b":
            return "TRUE" if value else "FALSE"
        case "e":
            return Unreadable(f"it holds the error {value}; mend the formula, or {AS_TEXT}")
        case "n" if not is_date_format(form):
            return _number(float(value), form)
        case "n":
            with suppress(OverflowError, ValueError):
                value = from_excel(value, epoch, is_timedelta_format(form))
    return _date(value, form)


def _number_formats(archive: ZipFile) -> dict[int, str]:
    """The format's code, by style."""
    if ARC_STYLE not in archive.namelist():
        return {}
    styles = fromstring(archive.read(ARC_STYLE))
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = _KNOWN_FORMATS | {int(form.attrib["numFmtId"]): form.get("formatCode", "")[:255] for form in own}
    used = (codes.get(int(xf.get("numFmtId", 0)), "General") for xf in styles.iterfind("{*}cellXfs/{*}xf"))
    return dict(enumerate(used))


def _number(value: float, form: str) -> str:
    bare = _LITERALS.sub("", form)
    if not abs(value) < 1e15 or "/" in bare:
        return Unreadable(f"the spreadsheet made the number {value:g} of what was typed; {AS_TEXT}")
    number = Decimal(f"{value:.15g}")
    if "%" in bare:
        return f"{number.scaleb(2):f}%"
    return f"{number:f}".zfill(len(bare) if set(bare) == {"0"} else 0)


def _date(value: object, form: str) -> str:
    if isinstance(value, time):
        return Dated(value.isoformat("seconds" if value.second else "minutes"))
    if isinstance(value, date) and "y" in _LITERALS.sub("", form).lower():
        day = str(value).removesuffix(" 00:00:00")
        return day if form.replace("\\", "").lower().removesuffix(";@") == "yyyy-mm-dd" else Dated(day)
    return Unreadable(f"the spreadsheet made a date or time ({value}) of what was typed; {AS_TEXT}")


@contextmanager
def _refusing(source: str) -> Iterator[None]:
    warnings.filterwarnings("ignore", module="openpyxl")  # about parts that are not read
    try:
        yield
    except BadInput:
        raise
    except Exception as error:  # a damaged part can raise nearly anything
        reason = clipped(describe(error), 100)
        raise BadInput(
            f"{source}: damaged, or not an .xlsx workbook ({reason}); save it again as one"
        ) from None
