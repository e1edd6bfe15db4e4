"""Workbooks: every sheet that holds a table is read."""

import io
import re
import zipfile
from datetime import datetime, timedelta

from python_calamine import CalamineError, CalamineWorkbook

from oxycline.errors import UserError
from oxycline.readers.base import Hints, Parsed, Problem
from oxycline.readers.sections import NoHeader, read_sections
from oxycline.readers.table import conflicts
from oxycline.readings import merge

MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 50_000_000


def read_workbook(data: bytes, hints: Hints) -> Parsed:
    try:
        _check_size(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile, RuntimeError) as error:
        raise UserError(f"not a workbook that can be read: {error}") from error
    filled = {name: rows for name, rows in sheets.items() if rows}
    parsed, unread, within = Parsed(), [], 0
    for name, rows in filled.items():
        try:
            sheet = read_sections(enumerate(([_text(cell) for cell in row] for row in rows), 1), hints)
        except NoHeader as error:
            unread.append(error)
            parsed.note(f"the sheet {name!r} holds no table of readings")
            continue
        if len(filled) > 1:
            sheet.problems = [Problem(line, f"{reason} (sheet {name!r})") for line, reason in sheet.problems]
            within += _conflicts(sheet)
        parsed.extend(sheet)
    if len(unread) == len(filled):
        raise unread[0] if unread else UserError("there are no rows")
    if len(filled) > 1 and _conflicts(parsed) > within:
        raise UserError("its sheets give different values for one time and place: add a site or depth column to each")
    return parsed


def _conflicts(parsed: Parsed) -> int:
    return sum(conflicts(block.rows) for block in merge(parsed.blocks))


def _check_size(data: bytes) -> None:
    """A sheet is held as a full rectangle, so one stray cell far from the rest could exhaust memory."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UserError("larger than 1 GiB when unpacked; split it")
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                if corner := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096)):
                    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                    if width * int(corner[2]) > MAX_CELLS:
                        raise UserError(f"a sheet spans more than {MAX_CELLS:,} cells; save it as CSV")


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # The fourth decimal shows that the point in 1.234 does not group thousands.
        return (
            str(int(cell))
            if cell.is_integer()
            else repr(cell) + "0" * (repr(cell)[-4:-3] == "." and "e" not in repr(cell))
        )
    if isinstance(cell, datetime) and not 2000 < cell.microsecond < 998_000:
        # Times are stored as fractions of a day, and sums of those drift off the second.
        return str((cell + timedelta(milliseconds=2)).replace(microsecond=0))
    return str(cell)
