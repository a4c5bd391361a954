"""A version that was used is never edited. Its content hash is kept beside the runs, and in MLflow."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mock_mcp.errors import BadInput
from mock_mcp.files import write_atomically
from sim.golden.cases import GoldenSet
from sim.golden.layouts import RECORDED, RUBRIC
from sim.golden.tables import Row
from sim.runs.folder import RUNS
from sim.scenario.load import portable

FOLDER = RUNS / "golden-versions"
_READERS: dict[str, Callable[[Row, str], object]] = {
    **dict.fromkeys(["requires_non_pii", "no_tool_call"], Row.flag),
    **dict.fromkeys(["turn_no", "turn_index"], Row.whole),
}
"""For the columns in which `Y` is `TRUE`, or `1.0` is `1`."""


@dataclass(frozen=True)
class Part:
    """The rows of one version in one kind of table."""

    home: str
    kind: str
    version: str
    digest: str

    @property
    def key(self) -> str:
        return _hash([self.home, self.kind, self.version])

    def refusal(self, earlier: str, witness: object) -> BadInput:
        return BadInput(
            f"{self.home}: the {self.kind} of version {self.version} changed after it was used "
            f"(hash {earlier}, now {self.digest}, says {witness}). Results of one version must stay "
            "comparable, so restore the rows, or give them a new version"
        )


def parts_of(golden: GoldenSet) -> list[Part]:
    """All rows of the versions that its cases are in. Their order and recorded results do not count."""
    wanted, rows = set(golden.values("version")), dict[tuple[str, str, str], list[str]]()
    for table in golden.tables:
        # A file below the working folder is the same one in every clone.
        place = table.origin if "://" in table.origin else portable(Path(table.origin))
        home = golden.name if golden.named else place
        kind = "conversations" if table.has("turn_no") else table.layout.name
        columns = sorted(table.columns.keys() - set(RECORDED))
        for row in table.rows:
            for version in wanted if table.layout is RUBRIC else wanted & {row.text("version")}:
                rows.setdefault((home, kind, version), []).append(_content(row, columns))
    return [Part(*key, _hash(sorted(content))) for key, content in rows.items()]


def digests_of(parts: Iterable[Part]) -> dict[str, str]:
    by_version: dict[str, list[str]] = {}
    for part in parts:
        by_version.setdefault(part.version, []).append(part.digest)
    return {version: _hash(sorted(digests)) for version, digests in by_version.items()}


def check_unchanged(parts: Iterable[Part]) -> None:
    for part in parts:
        file = FOLDER / part.key
        with suppress(FileNotFoundError, NotADirectoryError):
            if (earlier := file.read_text("utf-8", "replace").partition(" ")[0]) != part.digest:
                raise part.refusal(earlier, file)


def remember(parts: Iterable[Part]) -> None:
    """A set with no `version` column promises nothing, and is not held to its hash."""
    for part in parts:
        if part.version and not (file := FOLDER / part.key).exists():
            FOLDER.mkdir(parents=True, exist_ok=True)
            write_atomically(file, f"{part.digest} {part.version} {part.kind} in {part.home}\n".encode())


def _content(row: Row, columns: list[str]) -> str:
    values = ((column, _READERS.get(column, Row.written)(row, column)) for column in columns)
    return json.dumps([(column, value) for column, value in values if value])


def _hash(texts: list[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()[:16]
