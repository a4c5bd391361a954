"""Episode files: one JSON document each, with a format version, never left half written."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError

from mock_mcp.credentials import HIDDEN
from mock_mcp.errors import BadInput
from mock_mcp.files import write_atomically
from sim.episode.keys import holds_a_key, without_keys
from sim.episode.record import FORMAT, Episode

M = TypeVar("M", bound=BaseModel)


def dump_record(record: BaseModel) -> bytes:
    try:
        content = record.__pydantic_serializer__.to_json(record, by_alias=True, fallback=repr)
    except PydanticSerializationError:  # half of a surrogate pair, as a model's cut-off emoji leaves
        content = _encoded(record.model_dump())
    return _encoded(without_keys(json.loads(content))) if holds_a_key(content) else content


def as_saved(record: M) -> M:
    """With credentials hidden, for a record that is shown without having been read from its file."""
    content = dump_record(record)
    return type(record).model_validate_json(content) if HIDDEN.encode() in content else record


def _encoded(data: object) -> bytes:
    return json.dumps(data, ensure_ascii=False, default=str).encode(errors="replace")


def save_record(record: BaseModel, path: Path) -> None:
    write_atomically(path, dump_record(record))


def load_record(kind: type[M], path: str | Path, what: str) -> M:
    try:
        data = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; name {what} file") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: cut short, or not {what} file ({error}); fetch it again") from None
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise BadInput(f"{path}: not {what} file, as it has no format version")
    if version > FORMAT:
        raise BadInput(f"{path}: format {version} is newer than this release's {FORMAT}; upgrade episode-sim")
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(
            f"{path}: not {what} file ({'.'.join(map(str, first['loc']))}: {first['msg']})"
        ) from None


def load_episode(path: str | Path) -> Episode:
    return load_record(Episode, path, "an episode")
