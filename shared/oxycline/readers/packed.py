"""Unpack gzip and ZIP files, within limits."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from oxycline.errors import UserError

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
MAX_MEMBERS = 1000
MAX_EXPANSION = 100
"""Readings pack about ten times, and twice that in a workbook."""
ALWAYS_ALLOWED_BYTES = 8 * 2**20
MAX_UNPACKED_BYTES = 8 * 2**30

_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}


@contextmanager
def unpacked(path: Path) -> Iterator[dict[str, Path]]:
    """The files in an archive by name, dated as it is. Any other file, a workbook too, stands for itself."""
    with path.open("rb") as file:
        start = file.read(4)
    if not start.startswith((GZIP, ZIP)):
        yield {path.name: path}
        return
    with TemporaryDirectory() as folder:
        try:
            parts = (_unzip if start == ZIP else _gunzip)(path, Path(folder))
        # ZIP's own ways to report a password, an unknown method and a damaged name.
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError, ValueError) as error:
            raise UserError(f"cannot be unpacked; is it damaged? ({error})") from error
        for part in parts.values():
            os.utime(part, ns=(path.stat().st_mtime_ns,) * 2)
        yield parts or {path.name: path}


def _gunzip(path: Path, folder: Path) -> dict[str, Path]:
    with gzip.open(path) as source:
        return {path.name: _copy(source, folder / "0", path)}


def _unzip(path: Path, folder: Path) -> dict[str, Path]:
    with zipfile.ZipFile(path) as archive:
        _allow(sum(member.file_size for member in archive.infolist()), path)
        if _WORKBOOK_PARTS & set(archive.namelist()):
            return {}
        members = [each for each in archive.infolist() if each.file_size and "__MACOSX/" not in each.filename]
        if not 0 < len(members) <= MAX_MEMBERS:
            raise UserError(f"a ZIP must hold from 1 to {MAX_MEMBERS:,} files")
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise UserError("packed by an unusual method; unpack it first")  # which zipfile does not do in pieces
        parts = {}
        for number, member in enumerate(members):
            with archive.open(member) as source:
                parts[member.filename] = _copy(source, folder / str(number), path)
        return parts


def _copy(source: IO[bytes] | gzip.GzipFile, target: Path, archive: Path) -> Path:
    with target.open("wb") as file:
        while piece := source.read(2**20):
            _allow(file.tell() + len(piece), archive)
            file.write(piece)
    return target


def _allow(size: int, archive: Path) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise UserError(f"larger than {MAX_UNPACKED_BYTES >> 30} GiB when unpacked; split it")
    if size > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * archive.stat().st_size):
        raise UserError(f"it expands more than {MAX_EXPANSION} times; if it is genuine, unpack it or save it as CSV")
