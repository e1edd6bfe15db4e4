"""Delimited text and JSON, as rows for the table reader."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import orjson

from oxycline.errors import UserError
from oxycline.readers import markup, seabird
from oxycline.readers.base import Hints, NoTable, Parsed
from oxycline.readers.columns import Column, Table
from oxycline.readers.header import MAX_COLUMNS, plan, recognised
from oxycline.readers.sections import MAX_PREAMBLE, STAMP, Row, read_sections, sections
from oxycline.readers.table import read_columns, read_table

MAX_JSON_CELLS = 5_000_000
_HEAD = 2**18
"""Characters in which the first header must lie."""
_LARGE = 2**21
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
_NAN = re.compile(rb":\s*NaN(?=\s*[,}])")
"""Not JSON, but Python writes it, and one dead sensor should not cost the others' readings."""
_SPACES = {"  ": re.compile(r"\s{2,}"), " ": re.compile(r"\s+")}


def decode(data: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    # The library ranks by how much the result looks like prose, which a table of numbers never does.
    if (match := max(matches, key=lambda each: "utf_8" in each.could_be_from_charset, default=None)) is None:
        raise NoTable("this is not text in UTF-8, UTF-16 or Windows-1252, nor another kind of file that we read")
    return str(match).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").rstrip("\x1a")


def read_csv(data: bytes, hints: Hints) -> Parsed:
    """Any logger's or portal's text, whatever its encoding and separator."""
    text = decode(data)
    if seabird.is_cnv(text):
        return seabird.read_cnv(text, hints)
    if markup.is_html(text):
        return read_sections(markup.rows(text), hints)
    separator = _separator(text[:_HEAD], hints)
    large = len(text) > _LARGE and separator not in _SPACES
    return (large and _read_regular(text, separator, hints)) or read_sections(_rows(text, separator), hints)


def _separator(head: str, hints: Hints) -> str:
    """The one under which a header has the most names that we know."""
    present = sorted((each for each in ",;\t|" if each in head), key=head.count, reverse=True)
    for candidates in (present, list(_SPACES)):
        best, most, end = "", 0, MAX_PREAMBLE
        for separator in candidates:
            try:
                for line, row in islice(_rows(head, separator), end):
                    if (count := recognised(row, hints.columns)) > most:
                        best, most, end = separator, count, line + 5
                    if count:
                        break
            except UserError:
                continue
        if best:
            return best
    return present[0] if present else " "


def _rows(text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text)
    if separator in _SPACES:
        yield from ((number, _SPACES[separator].split(line.strip())) for number, line in enumerate(lines, 1))
        return
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for row in reader:
            if reader.line_num > line and any(_holds_rows(cell, separator, len(row)) for cell in row):
                raise UserError(f"line {line}: a quotation mark is not closed")
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"line {line}: {error}; is a quotation mark not closed?") from error


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return any(
        line.count(separator) >= max(1, width - 1) and re.search(r"\d[-/.:]\d", line) for line in cell.split("\n")[1:]
    )


def _read_regular(text: str, separator: str, hints: Hints) -> Parsed | None:
    """Let Arrow split a large file, if it is one table with a row on every line. The result is the same."""
    import pyarrow as pa
    from pyarrow import csv as arrow

    try:
        *others, section = sections(_rows(text[: text.rfind("\n", 0, _HEAD)], separator), hints)
    except UserError:
        return None
    if others or not section.rows or f'{separator} "' in text:
        return None
    made, first = plan(section.header, section.units, hints.columns), section.lines[0]
    body = text.split("\n", first - 1)[-1].rstrip("\n").encode()
    pool = pa.system_memory_pool()  # the default one keeps ten times what it was asked for
    names = [str(place) for place in range(len(section.header))]
    try:
        found = arrow.read_csv(
            pa.BufferReader(body),
            arrow.ReadOptions(column_names=names, use_threads=False),
            arrow.ParseOptions(delimiter=separator),
            arrow.ConvertOptions(
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())),
                include_columns=[names[at] for at in made.used],
            ),
            memory_pool=pool,
        )
    except pa.ArrowInvalid:
        return None
    if len(found) != body.count(b"\n") + 1:
        return None
    encoded = {at: found[names[at]].unify_dictionaries(pool).combine_chunks(pool) for at in made.used}
    columns = {at: Column(each.dictionary.to_pylist(), np.from_dlpack(each.indices)) for at, each in encoded.items()}
    del body, found, encoded
    if section.time_at not in columns or not all(map(STAMP.match, columns[section.time_at].cells)):
        return None
    lines = first + np.arange(len(columns[section.time_at].index))
    parsed = read_columns(Table(columns, lines, Parsed()), made, hints, section.preamble)
    return None if parsed.replaced > len(lines) / 10 else parsed  # a column that was left out may tell why


def read_json(data: bytes, hints: Hints) -> Parsed:
    """One object, or a list of them, with the keys that a CSV file has as columns. Lines count the objects."""
    try:
        document = orjson.loads(_NAN.sub(b": null", data))
    except orjson.JSONDecodeError as error:
        raise UserError(f"not valid JSON: {error}") from error
    if isinstance(document, dict) and isinstance(table := document.get("table"), dict):
        return _read_erddap(table, hints)
    objects = document if isinstance(document, list) else [document]
    if not objects or not all(isinstance(item, dict) for item in objects):
        raise UserError("expected an object, or a list of objects")
    header = list(dict.fromkeys(key for item in objects for key in item))
    if len(header) > MAX_COLUMNS or len(header) * len(objects) > MAX_JSON_CELLS:
        raise UserError(f"more than {MAX_COLUMNS} different keys, or {MAX_JSON_CELLS} cells; send it in parts")
    rows = [[_cell(item.get(key)) for key in header] for item in objects]
    if not hints.decimal and not any(
        isinstance(value, str) and "," in value for item in objects for value in item.values()
    ):
        hints = replace(hints, decimal="point")
    return read_table(header, rows, range(1, len(rows) + 1), hints)


def _read_erddap(table: dict[str, object], hints: Hints) -> Parsed:
    rows = table.get("rows")
    every = [table.get("columnNames"), table.get("columnUnits", []), *(rows if isinstance(rows, list) else [rows])]
    if len(lists := [row for row in every if isinstance(row, list)]) < len(every):
        raise UserError("expected ERDDAP's table, with columnNames and rows")
    header, units, *cells = (list(map(_cell, row)) for row in lists)
    return read_table(header, cells, range(1, len(cells) + 1), replace(hints, decimal="point"), units)


def _cell(value: object) -> str:
    return "(nested)" if isinstance(value, list | dict) else "" if value is None else str(value)
