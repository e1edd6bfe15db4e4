"""From measured depths to levels: a fixed sonde's depth follows the tide, but it is one sensor."""

import numpy as np

from oxycline.readers.base import Hints, Parsed
from oxycline.readings import Readings
from oxycline.times import HOUR, MINUTE

_APART_M = 0.2
"""Sensors on a chain hang at least this far apart."""
_GREATEST_TIDE_M = 17.0
_TIDE_IN_TEN_MINUTES_M = 0.8
_TRACKED_DEPTHS = 64
_TRACKED_SOURCES = 10_000


def assign(time: np.ndarray, depth: np.ndarray, hints: Hints) -> np.ndarray:
    """The level of each of one site's rows. A lone sonde of unknown nominal depth gets NaN, the same in every file."""
    known = ~np.isnan(depth)
    if hints.levels and hints.depth is None:
        return np.where(known, _nearest(np.array(hints.levels), depth), np.nan)
    level, lone = depth.copy(), np.nan if hints.depth is None else hints.depth
    if known.any() and np.ptp(depth[known]) > 0:
        pairs, inverse = np.unique(time[known] + 1j * depth[known], return_inverse=True)
        level[known] = _infer(pairs.real, pairs.imag, lone)[inverse]
    elif hints.depth is not None:
        level[known] = lone
    return level


class Tracker:
    """Tells a lone sonde from a chain when rows come a few at a time, by the depths that each source last sent."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str], np.ndarray] = {}

    def settle(self, parsed: Parsed, hints: Hints) -> Parsed:
        """Set the levels of what a reader has just found with these hints."""
        if not hints.levels and hints.depth is None:
            for block in parsed.blocks:
                self._settle(block)
        return parsed

    def _settle(self, block: Readings) -> None:
        rows = block.rows
        known = ~np.isnan(rows["depth"])
        depth, level = rows["depth"][known].astype(float).round(3), rows["level"][known]
        if not len(depth) or (np.abs(level - depth) > 0.001).any():
            return
        key, mine = (block.site, block.source), rows["time"][known] + 1j * depth
        pairs = np.unique(np.append(self._seen.pop(key, mine), mine))
        self._seen[key] = pairs[-_TRACKED_DEPTHS:].copy()
        if len(self._seen) > _TRACKED_SOURCES:
            del self._seen[next(iter(self._seen))]
        if np.ptp(pairs.imag) > 0:
            lone = np.isnan(_infer(pairs.real, pairs.imag, np.nan))[pairs.searchsorted(mine)]
        else:  # nobody hangs a sensor at 4.97 m
            lone = np.rint(depth * 1000) % 50 > 0
        rows["level"][known] = np.where(lone, np.nan, depth)


def _nearest(levels: np.ndarray, depth: np.ndarray) -> np.ndarray:
    levels = np.sort(levels)
    return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, depth)]


def _infer(time: np.ndarray, depth: np.ndarray, lone: float) -> np.ndarray:
    """Takes distinct pairs, sorted by time and then depth."""
    moments, counts = np.unique(time, return_counts=True)
    together = np.repeat(counts, counts)
    alone = together == 1
    if alone.mean() < 0.9:
        return _swaying_chain(moments, together, depth)
    level = depth.copy()
    level[alone] = _one_at_a_time(time[alone], depth[alone], lone)
    return level


def _swaying_chain(moments: np.ndarray, together: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Sensors that each measure their own depth keep their order. Casts and stated depths stay as they are."""
    size = int(np.bincount(together).argmax())
    whole = together == size
    if len(moments) < 6 or whole.mean() < 0.8 or np.median(np.diff(moments)) > 6 * HOUR:
        return depth
    ranked = depth[whole].reshape(-1, size)
    levels = np.median(ranked, axis=0).round(1)
    if np.diff(ranked, axis=0).any(axis=1).mean() < 0.25 or (np.diff(levels) < _APART_M).any():
        return depth
    level = depth.copy()
    level[whole] = np.tile(levels, len(ranked))
    near = _nearest(levels, depth)
    return np.where(~whole & (np.abs(near - depth) < np.diff(levels).min(initial=np.inf) / 2), near, level)


def _one_at_a_time(time: np.ndarray, depth: np.ndarray, lone: float) -> np.ndarray:
    """A lone sonde, unless the depths are those of a cast or of a chain whose sensors report in turn."""
    distinct = np.unique(depth)
    if not (distinct % 0.5).any() and np.isnan(lone):
        return depth
    edges = distinct[1:][np.diff(distinct) >= _APART_M]
    if len(edges) and len(depth) >= 2 * (len(edges) + 1):
        if len(edges) == len(distinct) - 1:
            return depth
        group = np.searchsorted(edges, depth, side="right")
        if len(edges) < 64 and (np.diff(group) != 0).mean() > 0.8:
            members = [depth[group == each] for each in range(len(edges) + 1)]
            if min(map(len, members)) >= 4 and max(map(np.ptp, members)) < np.diff(distinct).max() / 2:
                return np.array([np.median(each) for each in members]).round(1)[group]
    starts = np.flatnonzero(np.diff((time - time[0]) // (10 * MINUTE), prepend=-1))
    swing = np.maximum.reduceat(depth, starts) - np.minimum.reduceat(depth, starts)
    quick = np.repeat(swing > _TIDE_IN_TEN_MINUTES_M, np.diff(starts, append=len(depth))).mean() > 0.5
    low, high = np.quantile(depth, [0.02, 0.98])
    return depth if quick or high - low > _GREATEST_TIDE_M else np.full_like(depth, lone)
