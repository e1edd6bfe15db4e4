"""CSV and JSON, as rows for the table reader."""

import csv
import io

import orjson

from oxycline.errors import UserError
from oxycline.readers.base import Hints, Parsed
from oxycline.readers.table import read_table

MAX_COLUMNS = 1000
MAX_JSON_CELLS = 5_000_000


def read_csv(data: bytes, hints: Hints) -> Parsed:
    reader = csv.reader(io.StringIO(data.decode("utf-8-sig", errors="replace"), newline=""))
    try:
        numbered = [(reader.line_num, row) for row in reader if any(row)]
    except csv.Error as error:
        raise UserError(f"line {reader.line_num}: {error}") from error
    if not numbered:
        raise UserError("there are no rows")
    lines, rows = zip(*numbered, strict=True)
    return read_table(rows[0], rows[1:], lines[1:], hints)


def read_json(data: bytes, hints: Hints) -> Parsed:
    """One object, or a list of them, with the keys that a CSV file has as columns. Lines count the objects."""
    try:
        document = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise UserError(f"not valid JSON: {error}") from error
    objects = document if isinstance(document, list) else [document]
    if not objects or not all(isinstance(item, dict) for item in objects):
        raise UserError("expected an object, or a list of objects")
    header = list(dict.fromkeys(key for item in objects for key in item))
    if len(header) > MAX_COLUMNS or len(header) * len(objects) > MAX_JSON_CELLS:
        raise UserError(f"more than {MAX_COLUMNS} different keys, or {MAX_JSON_CELLS} cells; send it in parts")
    rows = [[_cell(item.get(key)) for key in header] for item in objects]
    return read_table(header, rows, range(1, len(rows) + 1), hints)


def _cell(value: object) -> str:
    return "(nested)" if isinstance(value, list | dict) else "" if value is None else str(value)
