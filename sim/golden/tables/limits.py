"""How large a file or a database may be. Below these limits, reading takes linear time and memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mock_mcp.errors import BadInput

MAX_BYTES = 200_000_000
MAX_UNPACKED = 400_000_000
MAX_RATIO = 100
"""Of a workbook's unpacked to its packed size, above ten megabytes. Real ones stay below about 30."""
MAX_DEPTH = 64
"""Of a workbook's XML. Real ones stay below about 20."""
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
"""Excel's own."""
MAX_CELLS = 20_000_000
MAX_CHARACTERS = 200_000_000
"""A workbook can show one long text in any number of cells, and a database has no size."""
MAX_CSV_CELL = 1_000_000


def too_large(place: str, limit: int, things: str, remedy: str = "split it") -> BadInput:
    return BadInput(f"{place}: more than {limit:,} {things}, which is the limit; {remedy}")


@dataclass
class Allowance:
    """What has been read of one file or database, in all its tables."""

    cells: int = 0
    characters: int = 0

    def counting(self, place: str, rows: Iterator[Sequence[str]]) -> Iterator[Sequence[str]]:
        for row in rows:
            self.cells += max(len(row), 10)  # short rows take time too
            if len(row) > MAX_COLUMNS:
                raise too_large(place, MAX_COLUMNS, "columns", "remove those that are not needed")
            if self.cells > MAX_CELLS:
                raise too_large(place, MAX_CELLS, "cells")
            self.characters += sum(map(len, row))
            if self.characters > MAX_CHARACTERS:
                raise too_large(place, MAX_CHARACTERS, "characters")
            yield row
