"""Readings in memory: one numpy row for each value."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from oxycline.arrays import join, last_of_runs

ROW = np.dtype(
    [
        ("time", "<i8"),  # when the value was valid
        ("value", "<f8"),  # in the variable's unit
        ("level", "<f4"),  # the sensor's nominal depth in m; NaN if it has none
        ("depth", "<f4"),  # the measured depth in m; NaN if unknown
        ("delay", "<i4"),  # seconds until the value became known; negative for a provider's forecast
        ("source", "<u4"),  # see `source_code`
        ("variable", "u1"),  # a code from `variables.CODES`
        ("flag", "u1"),
    ]
)
MAX_DEPTH_M = 12_000


class Flag(IntEnum):
    """QARTOD's quality flags."""

    PASS = 1
    UNCHECKED = 2
    SUSPECT = 3
    FAIL = 4
    MISSING = 9


@dataclass(frozen=True)
class Readings:
    """A block of rows from one source at one site."""

    site: str
    source: str
    rows: np.ndarray

    @classmethod
    def of(
        cls,
        site: str,
        source: str,
        *,
        time: ArrayLike,
        variable: ArrayLike,
        value: ArrayLike,
        level: ArrayLike = np.nan,
        depth: ArrayLike | None = None,
        delay: ArrayLike = 0,
        flag: ArrayLike = Flag.UNCHECKED,
    ) -> "Readings":
        """Build a block from columns; all but `value` may be a single item. Depth defaults to the level."""
        rows = np.empty(np.size(value), ROW)
        rows["time"], rows["variable"], rows["value"] = time, variable, value
        rows["level"], rows["depth"] = level, level if depth is None else depth
        rows["delay"], rows["flag"], rows["source"] = delay, flag, source_code(source)
        return cls(site, source, rows)


def source_code(source: str) -> int:
    return zlib.crc32(source.encode())


def channel(variable: np.ndarray, level: np.ndarray) -> np.ndarray:
    """One integer for a variable at a depth, to the millimetre, so that floats are never compared."""
    millimetres = np.where(np.isnan(level), 0, np.rint(level * 1000.0) + 100_000).astype(np.int64)
    return variable.astype(np.int64) << 24 | millimetres


def series(rows: np.ndarray) -> np.ndarray:
    """One integer for each sensor: a variable at a level from a source."""
    return channel(rows["variable"], rows["level"]) << 32 | rows["source"]


def upsert(rows: np.ndarray) -> np.ndarray:
    """Sort by series and time. Of rows for the same series and time, the last given stands."""
    keys = series(rows)
    order = np.lexsort((rows["time"], keys))
    return rows.take(order[last_of_runs(keys[order], rows["time"][order])])


def usable(rows: np.ndarray) -> np.ndarray:
    """Mark the rows that a model may see: not failed, and not a provider's forecast."""
    return (rows["flag"] < Flag.FAIL) & (rows["delay"] >= 0)


def merge(blocks: Iterable[Readings]) -> list[Readings]:
    """One block for each site and source, in time order."""
    groups: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    for block in blocks:
        groups[block.site, block.source].append(block.rows)
    joined = {names: join(*parts) for names, parts in groups.items()}
    return [Readings(*names, rows.take(np.argsort(rows["time"], kind="stable"))) for names, rows in joined.items()]


def split(block: Readings, size: int) -> list[Readings]:
    return [replace(block, rows=block.rows[start : start + size]) for start in range(0, len(block.rows), size)]
