"""The sheets of an .xlsx workbook, with each cell as the text that was typed, as far as that can be told.

openpyxl finds the parts, and knows dates and formats. Cells are read here, because its reader has no limits,
gives a cell's formula or its value but never both, and takes three times as long.
"""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from itertools import repeat
from typing import IO, Any
from xml.etree.ElementTree import Element, fromstring, iterparse
from xml.parsers import expat
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import column_index_from_string, coordinate_to_tuple
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS, SHEET_MAIN_NS

from mock_mcp.errors import BadInput, describe
from sim.golden.tables.limits import MAX_COLUMNS, MAX_DEPTH, MAX_RATIO, MAX_ROWS, MAX_UNPACKED, too_large
from sim.golden.tables.table import AS_TEXT, Dated, Grid, Unreadable
from sim.text.display import clipped

_ROW, _CELL, _VALUE, _FORMULA, _INLINE, _SHARED, _RUN, _TEXT = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "c", "v", "f", "is", "si", "r", "t")
)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}[0-9]{1,7}):([A-Z]{1,3}[0-9]{1,7})"')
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
        book = _Book(source, reader)
        return [
            Grid(source, book.rows(part.target), sheet.name)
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


class _Book:
    def __init__(self, source: str, reader: ExcelReader) -> None:
        self._source, self._archive, self._epoch = source, reader.archive, reader.wb.epoch
        self._formats = _number_formats(reader.archive)
        self._strings: list[str] = []
        if part := reader.package.find(SHARED_STRINGS):  # type: ignore[no-untyped-call]
            for _, element in iterparse(reader.archive.open(part.PartName[1:])):
                if element.tag == _SHARED:
                    self._strings.append(_string(element))
                    element.clear()

    def rows(self, part: str) -> Iterator[list[str]]:
        """As far as the last that holds anything. A cell that is merged downwards is in each of its rows."""
        with _refusing(self._source):
            xml = self._archive.read(part)
            merged: dict[int, list[tuple[int, int]]] = {}
            for first, last in _MERGED.findall(xml):
                (top, left), (bottom, _) = (
                    coordinate_to_tuple(first.decode()),
                    coordinate_to_tuple(last.decode()),
                )
                merged.setdefault(top, []).append((left - 1, bottom))
            carried: dict[int, tuple[str, int]] = {}
            given = 0
            for number, row in self._filled_rows(xml):
                yield from repeat([], number - given - 1)
                given = number
                carried = {at: (text, bottom) for at, (text, bottom) in carried.items() if bottom >= number}
                for at, (text, _) in carried.items():
                    row += [""] * (at + 1 - len(row))
                    row[at] = text
                carried |= {at: (row[at], bottom) for at, bottom in merged.get(number, ()) if at < len(row)}
                yield row

    def _filled_rows(self, xml: bytes) -> Iterator[tuple[int, list[str]]]:
        """The size that a sheet claims is not believed, and cells that only have a format take no room."""
        number, column, row = 0, 0, list[str]()
        for _, element in iterparse(io.BytesIO(xml)):
            if element.tag == _CELL:
                letters = element.get("r", "").rstrip("0123456789")
                column = column_index_from_string(letters[:3]) if letters else column + 1
                if column > MAX_COLUMNS or len(letters) > 3:
                    raise too_large(self._source, MAX_COLUMNS, "columns", "remove those that are not needed")
                if text := self._cell(element):
                    row += [""] * (column - len(row))
                    row[column - 1] = text
            elif element.tag == _ROW:
                above, number = number, int(float(element.get("r", number + 1)))
                if number <= above:
                    raise ValueError(f"row {number} follows row {above}")
                if number > MAX_ROWS:
                    raise too_large(self._source, MAX_ROWS, "rows")
                if row:
                    yield number, row
                column, row = 0, []
                element.clear()

    def _cell(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        if kind == "inlineStr" and (inline := cell.find(_INLINE)) is not None:
            return _string(inline)
        if not (value := cell.findtext(_VALUE)):
            if kind == "str" or (formula := cell.findtext(_FORMULA)) is None:
                return ""
            return Unreadable(
                f"the formula ={clipped(formula, 40)} has no saved value; open and save the workbook, "
                f"or if it is text, {AS_TEXT}"
            )
        match kind:
            case "s":
                return self._strings[int(value)]
            case "str":
                return unescape(value)
            case "b":
                return "TRUE" if int(value) else "FALSE"
            case "e":
                return Unreadable(f"it holds the error {value}; mend the formula, or {AS_TEXT}")
        form, is_date = self._formats.get(cell.get("s", "0"), ("General", False))
        if kind == "d":
            return _date(from_ISO8601(value), form)
        if not is_date:
            return _number(float(value), form)
        try:
            return _date(from_excel(float(value), self._epoch, is_timedelta_format(form)), form)
        except (OverflowError, ValueError):
            return _date(value, form)


def _number_formats(archive: ZipFile) -> dict[str, tuple[str, bool]]:
    """By style: the format's code, and whether it is one for dates or times."""
    if ARC_STYLE not in archive.namelist():
        return {}
    styles = fromstring(archive.read(ARC_STYLE))
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = _KNOWN_FORMATS | {int(form.attrib["numFmtId"]): form.get("formatCode", "")[:255] for form in own}
    used = (codes.get(int(xf.get("numFmtId", 0)), "General") for xf in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(style): (code, is_date_format(code)) for style, code in enumerate(used)}


def _string(element: Element) -> str:
    """Plain, or in runs of several fonts."""
    text = element.findtext(_TEXT) or "".join(run.findtext(_TEXT, "") for run in element.findall(_RUN))
    return unescape(text) if "_x" in text else text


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
