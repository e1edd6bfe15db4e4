"""The one table reader: wide (a column for each variable) or long (`variable` and `value` columns)."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from oxycline import times, variables
from oxycline.arrays import join
from oxycline.errors import UserError
from oxycline.messages.base import NAME_PATTERN, NAME_RULE
from oxycline.readers import levels, lexicon
from oxycline.readers.base import DEFAULT_SITE, Hints, Parsed, Problem
from oxycline.readings import MAX_DEPTH_M, Flag, Readings

_MISSING = {"", "na", "nan", "null", "none"}


def read_table(header: Sequence[str], rows: Sequence[Sequence[str]], lines: Sequence[int], hints: Hints) -> Parsed:
    parsed = Parsed()
    whole = [len(row) == len(header) for row in rows]
    parsed.problems += [
        Problem(line, f"{len(row)} cells where the header has {len(header)}")
        for line, row, ok in zip(lines, rows, whole, strict=True)
        if not ok
    ]
    lines = [line for line, ok in zip(lines, whole, strict=True) if ok]
    cells = list(zip(*(row for row, ok in zip(rows, whole, strict=True) if ok), strict=True)) or [()] * len(header)
    roles = {lexicon.role(name): column for name, column in zip(header, cells, strict=True)}
    if "time" not in roles:
        raise UserError(f"no time column among: {', '.join(header)}")

    def convert(column: Sequence[Any], parse: Callable[[Any], Any], bad: Any = np.nan) -> tuple[np.ndarray, np.ndarray]:
        results, reasons = {}, {}
        for cell in set(column):
            try:
                results[cell] = parse(cell)
            except ValueError as error:
                results[cell], reasons[cell] = bad, str(error)
        ok = np.array([cell not in reasons for cell in column], bool)
        parsed.problems += [Problem(lines[index], reasons[column[index]]) for index in np.flatnonzero(~ok).tolist()]
        return np.array([results[cell] for cell in column]), ok

    blank = [""] * len(lines)
    time, time_ok = convert(roles["time"], lambda cell: _time(cell, hints), 0)
    site, site_ok = convert(roles.get("site", blank), lambda cell: _site(cell, hints), "")
    depth, depth_ok = convert(roles.get("depth", blank), _depth)
    flag, flag_ok = convert(roles.get("flag", blank), lambda cell: Flag(int(cell or Flag.UNCHECKED)), 0)
    good = time_ok & site_ok & depth_ok & flag_ok

    def censored(column: Sequence[str]) -> np.ndarray:
        if (below := np.array([cell.lstrip().startswith("<") for cell in column], bool)).any():
            parsed.notes.append(f"{below.sum()} values below a detection limit are half that limit, flagged suspect")
        return below

    measured = []
    if "variable" in roles and "value" in roles:
        named = list(zip(roles["variable"], roles.get("unit", blank), strict=True))
        kinds, kind_ok = convert(named, _quantity, (0, np.nan, 0))
        code, factor, offset = kinds.reshape(-1, 3).T
        good &= kind_ok
        measured.append(
            (code.astype(int), convert(roles["value"], _number)[0] * factor + offset, censored(roles["value"]))
        )
    for name, column in zip(header, cells, strict=True):
        if lexicon.role(name):
            continue
        if kind := lexicon.quantity(name):
            measured.append(
                (
                    np.full(len(lines), kind.code),
                    convert(column, _number)[0] * kind.factor + kind.offset,
                    censored(column),
                )
            )
        else:
            parsed.ignored.append(name)
    if not measured:
        raise UserError(f"no column names a known variable, such as temperature_degC: {', '.join(header)}")

    if hints.depth is not None:
        depth = np.where(np.isnan(depth), hints.depth, depth)
    stated = convert(roles["level"], _depth)[0] if "level" in roles else None
    for name in np.unique(site[good]).tolist():
        parts = []
        for code, value, below in measured:
            keep = good & (site == name) & ~np.isnan(value)
            wet = variables.SUBMERGED[code[keep]]
            at = np.where(wet, depth[keep], np.nan)
            level = levels.assign(time[keep], at, hints) if stated is None else np.where(wet, stated[keep], np.nan)
            columns = {
                "time": time[keep],
                "variable": code[keep],
                "value": value[keep],
                "flag": np.where(below, Flag.SUSPECT, flag)[keep],
            }
            parts.append(Readings.of(name, hints.source, level=level, depth=at, **columns).rows)
        parsed.blocks.append(Readings(name, hints.source, join(*parts)))
    parsed.problems.sort()
    return parsed


def _time(cell: str, hints: Hints) -> int:
    try:
        moment = datetime.fromisoformat(cell.strip())
    except ValueError:
        raise ValueError(f"{cell[:40]!r} is not an ISO 8601 time") from None
    if moment.tzinfo is None:
        if hints.timezone is None and ":" in cell:
            raise UserError(f"{cell!r} states no time zone: pass --timezone, or set the site's timezone")
        moment = moment.replace(tzinfo=hints.timezone or UTC)
    return times.micros(moment)


def _site(cell: str, hints: Hints) -> str:
    if not re.fullmatch(NAME_PATTERN, name := cell.strip() or hints.site or DEFAULT_SITE):
        raise ValueError(f"{name[:80]!r} is not a site name: use {NAME_RULE}")
    return name


def _number(cell: str) -> float:
    if cell.strip().lower() in _MISSING:
        return np.nan
    try:
        if np.isfinite(number := float(cell.strip()[1:]) / 2 if cell.lstrip().startswith("<") else float(cell)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{cell[:40]!r} is not a finite number")


def _depth(cell: str) -> float:
    if (depth := _number(cell)) < -50 or depth > MAX_DEPTH_M:
        raise ValueError(f"{depth} m is not a depth")
    return depth


def _quantity(named: tuple[str, str]) -> lexicon.Quantity:
    try:
        if kind := lexicon.quantity(" ".join(named)):
            return kind
    except UserError as error:
        raise ValueError(str(error)) from None
    raise ValueError(f"{named[0][:40]!r} is not a known variable")
