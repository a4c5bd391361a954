"""Writes a file, or a line of one, whole or not at all: a full disk must not leave half of it."""

import errno
import os
import shutil
from io import RawIOBase
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """What was there stays if the new content cannot be written."""
    if path.absolute().parts[1:2] in (("dev",), ("proc",)) or (path.exists() and not path.is_file()):
        path.write_bytes(content)  # /dev/stdout or a pipe, which is not to be replaced
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name[:60]}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EACCES) or not path.is_file():
            raise OSError(error.errno, error.strerror, str(path)) from None
        path.write_bytes(content)  # the file is ours to write and its folder is not, as with a mounted file
    finally:
        if partial.exists():
            partial.unlink()


def create(path: Path, content: bytes) -> None:
    """Raises `FileExistsError` rather than write over a file."""
    path.touch(exist_ok=False)
    try:
        write_atomically(path, content)
    except BaseException:
        path.unlink()
        raise


def append_line(file: RawIOBase, line: bytes) -> None:
    """To a file that was opened without a buffer."""
    content, written = line + b"\n", 0
    try:
        while written < len(content):
            written += file.write(content[written:]) or 0
    except OSError:
        if written and file.seekable():
            file.seek(file.truncate(file.tell() - written))
        raise
