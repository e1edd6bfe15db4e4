"""Frames of a film: a video, a picture, a folder of pictures, or a CSV file that lists them."""

import csv
import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from oxycline import pictures, variables
from oxycline.errors import UserError
from oxycline.readers.base import DEFAULT_SITE, Hints, Parsed, Problem
from oxycline.readings import ROW, Readings, frames_of
from oxycline.settings.cameras import Camera

MAX_FRAMES = 500_000
"""3.5 GB, or nearly three days at two frames a second."""
MAX_LIST_BYTES = 2**27

_FILE_COLUMNS = ("file", "filename", "path", "image", "frame")
_CARRIER = "discharge"


def is_frames(path: Path) -> bool:
    if path.is_dir():
        return any(map(_is_picture, path.rglob("*")))
    return _is_picture(path) or path.suffix.lower() in pictures.VIDEOS or _layout(path) is not None


def read_frames(path: Path, hints: Hints) -> Parsed:
    """Raises `UserError` or `OSError`; the caller names the path."""
    if path.is_dir():
        lists = [file for file in sorted(path.glob("*.csv")) if _layout(file)]
        if len(lists) > 1:
            raise UserError(
                f"several files list frames, so name those to use: {', '.join(file.name for file in lists)}"
            )
        return (
            _read_list(lists[0], hints)
            if lists
            else _read_pictures(sorted(filter(_is_picture, path.rglob("*"))), hints)
        )
    if _is_picture(path):
        return _read_pictures([path], hints)
    if path.suffix.lower() in pictures.VIDEOS:
        return Parsed([_block(pictures.read_video(path, hints.timezone, Camera().frames_per_second), hints)])
    return _read_list(path, hints)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in pictures.PICTURES and not path.name.startswith(".")


def _block(shots: Iterable[tuple[int, np.ndarray]], hints: Hints) -> Readings:
    time, pixels = [], []
    for stamp, frame in shots:
        time.append(stamp)
        pixels.append(frame)
        if len(time) > MAX_FRAMES:
            raise UserError(f"more than {MAX_FRAMES:,} frames; split it")
    frames = frames_of(time, pixels or 0, np.nan if hints.depth is None else hints.depth)
    return Readings(hints.site or DEFAULT_SITE, hints.source, np.empty(0, ROW), frames)


def _read_pictures(files: list[Path], hints: Hints) -> Parsed:
    parsed, shots = Parsed(), []
    for number, file in enumerate(files, 1):
        try:
            pixels, taken = pictures.open_picture(file)
        except UserError as error:
            pictures.require("PIL")
            parsed.problems.append(Problem(number, f"{file.name}: {error}"))
            continue
        if time := pictures.time_in(file.name, hints.timezone) or pictures.time_in(taken, hints.timezone):
            shots.append((time, pixels))
        else:
            parsed.problems.append(Problem(number, f"{file.name}: no time in its name or EXIF; list it in a CSV file"))
    parsed.blocks.append(_block(shots, hints))
    return parsed


def _layout(path: Path) -> tuple[str, int] | None:
    """A list's separator, and which of its columns names pictures."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header, *lines = file.read(8192).lower().splitlines() or [""]
    separator = max(",;\t", key=header.count)
    names = [name.strip(' "') for name in header.split(separator)]
    column = next((names.index(name) for name in _FILE_COLUMNS if name in names), None)
    if column is None or not any(suffix in line for line in lines for suffix in pictures.PICTURES):
        return None
    return separator, column


def _read_list(path: Path, hints: Hints) -> Parsed:
    """The table reader reads it, each file's number posing as a reading, so a frame gets its row's time and site."""
    from oxycline.readers.text import read_csv

    if (layout := _layout(path)) is None or path.stat().st_size > MAX_LIST_BYTES:
        raise UserError(f"a list of frames needs a `file` column, and at most {MAX_LIST_BYTES // 2**20} MiB")
    pictures.require("PIL")
    (separator, column), names, numbered = layout, [], io.StringIO()
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            for number, row in enumerate(csv.reader(file, delimiter=separator)):
                names.append(row[column].strip() if column < len(row) else "")
                if names[-1]:
                    row[column] = str(number) if number else f"{_CARRIER} (m3/s)"
                csv.writer(numbered, delimiter=separator).writerow(row)
    except csv.Error as error:
        raise UserError(str(error)) from error
    if len(names) > MAX_FRAMES:
        raise UserError(f"more than {MAX_FRAMES:,} frames; split it")
    parsed = read_csv(numbered.getvalue().encode(), hints)
    for index, block in enumerate(parsed.blocks):
        listed = block.rows["variable"] == variables.CODES[_CARRIER]
        shots = []
        for time, number in block.rows[["time", "value"]][listed & ~np.isnan(block.rows["value"])].tolist():
            try:
                shots.append((time, pictures.open_picture(path.parent / names[int(number)].replace("\\", "/"))[0]))
            except UserError as error:
                parsed.problems.append(Problem(int(number) + 1, f"{names[int(number)][:200]}: {error}"))
        rows, frames = block.rows.compress(~listed), _block(shots, hints).frames
        if frames is not None and len(deep := np.sort(rows[~np.isnan(rows["depth"])], order="time")):
            frames["depth"] = deep["depth"][deep["time"].searchsorted(frames["time"]).clip(max=len(deep) - 1)]
        parsed.blocks[index] = replace(block, rows=rows, frames=frames)
    parsed.problems.sort()
    return parsed
