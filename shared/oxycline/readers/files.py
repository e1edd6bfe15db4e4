"""Read any supported file."""

import gzip
import zlib
from pathlib import Path

from oxycline.errors import UserError
from oxycline.readers.base import Hints, Parsed
from oxycline.readers.text import read_csv

MAX_BYTES = 2**30


def read_file(path: Path, hints: Hints) -> Parsed:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise UserError("larger than 1 GiB; split it")
        return read_csv(data, hints)
    except (UserError, OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
