"""Read any supported file. Its kind is told from its first bytes, not its name."""

import gzip
import re
import zlib
from pathlib import Path

from oxycline.errors import UserError
from oxycline.readers import frames, grids
from oxycline.readers.base import Hints, Parsed
from oxycline.readers.text import read_csv, read_json

MAX_BYTES = 2**30
_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(path: Path, hints: Hints) -> Parsed:
    try:
        if frames.is_frames(path):
            return frames.read_frames(path, hints)
        if grids.is_grid(path):
            return grids.read_grid(path, hints)
        return _read_bytes(_load(path), hints)
    except (UserError, OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _load(path: Path) -> bytes:
    with path.open("rb") as file:
        data = (gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file).read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UserError("larger than 1 GiB; split it")
    return data


def _read_bytes(data: bytes, hints: Hints) -> Parsed:
    if data.startswith(_WORKBOOKS):
        from oxycline.readers.excel import read_workbook

        return read_workbook(data, hints)
    return (read_json if re.match(rb'\s*(\[\s*)?\{\s*"', data) else read_csv)(data, hints)
