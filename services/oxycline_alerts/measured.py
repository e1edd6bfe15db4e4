"""From a block of readings to samples."""

from collections.abc import Mapping

import numpy as np

from oxycline import variables
from oxycline.physics.oxygen import saturation_mg_l
from oxycline.quality import CLOCK_SLACK
from oxycline.readings import Flag
from oxycline.settings.alerts import Limits
from oxycline.times import DAY, HOUR
from oxycline.variables import CODES
from oxycline_alerts.rules import MEASURED, Rule, Sample

Water = dict[str, tuple[int, float]]
"""A site's latest temperature, salinity and oxygen, by `variable/source/level`: the time and the value."""

_CONTEXT = ("temperature", "salinity", "oxygen")
_CONTEXT_AGE = 6 * HOUR
_CONTEXT_KEPT = 512
_SEA_PSU = 35.0
_SKEW_S = 900
"""A value that was known this little before its time comes from a fast clock, not from a forecast."""

# A probe whose zero has slipped reads a little below nothing in water without oxygen. -99 is a logger's "no value".
_LOWEST = variables.LOW.copy()
_LOWEST[CODES["oxygen"]], _LOWEST[CODES["oxygen_saturation"]] = -5, -50


def measurements(rows: np.ndarray, received: int) -> np.ndarray:
    """The rows that hold a possible value measured in the water, in time order."""
    value, code = rows["value"], rows["variable"]
    possible = (value >= _LOWEST[code]) & (value <= variables.HIGH[code])
    rows = rows.compress(possible & variables.SUBMERGED[code] & (rows["delay"] > -_SKEW_S))
    # A logger set to the wrong zone or year still measures the water of now.
    if len(rows) and rows["time"].max() > received + CLOCK_SLACK:
        stamps, which = np.unique(rows["time"], return_inverse=True)
        apart = np.diff(stamps, append=np.iinfo(np.int64).max // 2) > DAY
        ahead = (stamps[apart] - received)[np.cumsum(apart) - apart]
        rows["time"] -= np.where(ahead > CLOCK_SLACK, ahead, 0)[which]
    return rows.take(np.argsort(rows["time"], kind="stable"))


def too_high(rows: np.ndarray) -> np.ndarray:
    """More oxygen than water holds, as from a probe that sends % or umol/L under the name of mg/L."""
    return rows.compress((rows["variable"] == CODES["oxygen"]) & (rows["value"] > variables.HIGH[CODES["oxygen"]]))


def levels(column: np.ndarray) -> list[float | None]:
    return [None if level != level else level for level in column.astype(float).round(3).tolist()]


def samples(
    rows: np.ndarray, source: str, rules: Mapping[str, Rule], limits: Limits, water: Water
) -> list[tuple[Rule, list[Sample]]]:
    """Takes rows from `measurements`, and brings `water` up to date."""
    found = []
    for rule in rules.values():
        if rule.kind not in MEASURED or not len(mine := rows.compress(rows["variable"] == CODES[rule.variable])):
            continue
        limit = np.full(len(mine), float(rule.limit))
        if rule.kind == "oxygen-low":
            limit = _oxygen_limit(mine, rows, source, rule, limits, water)
        excess = rule.direction * (mine["value"] - limit)
        # Quality checks fail a real crash for being sudden or flat. So a failed value may raise that alarm, but
        # may never clear it.
        kept = ((mine["flag"] < Flag.FAIL) | ((excess > 0) & (rule.kind == "oxygen-low"))) & ~np.isnan(limit)
        mine = mine.compress(kept)
        columns = mine["time"].tolist(), levels(mine["level"]), excess[kept].tolist(), mine["value"].tolist()
        found.append((rule, list(map(Sample, *columns, limit[kept].tolist()))))
    _note(rows, source, water)
    return found


def _oxygen_limit(
    mine: np.ndarray, rows: np.ndarray, source: str, rule: Rule, limits: Limits, water: Water
) -> np.ndarray:
    """The stricter of the limits in mg/L and in %, in the probe's own unit; NaN where its mg/L are judged instead."""
    if rule.variable == "oxygen" and limits.oxygen_below_percent is None:
        return np.full(len(mine), float(rule.limit))
    temperature, salinity = (_beside(mine, name, rows, water) for name in ("temperature", "salinity"))
    # Unknown salinity is taken as whichever of fresh and sea water raises the alarm sooner.
    unknown = 0 if rule.variable == "oxygen" else _SEA_PSU
    per_percent = saturation_mg_l(temperature, np.nan_to_num(salinity, nan=unknown)) / 100
    percent = limits.oxygen_below_percent or 0
    if rule.variable == "oxygen":
        return np.fmax(rule.limit, percent * per_percent)
    limit = np.where(np.isnan(per_percent), rule.limit, np.maximum(percent, limits.oxygen_below_mg_l / per_percent))
    twin = ~np.isnan(_beside(mine, "oxygen", rows, water, source))
    # Without a temperature, a limit in % cannot be applied to mg/L, so this reading must carry it.
    return np.where(twin & ~(np.isnan(per_percent) & (percent > 0)), np.nan, limit)


def _beside(mine: np.ndarray, name: str, rows: np.ndarray, water: Water, source: str | None = None) -> np.ndarray:
    """Another variable's latest value for each row, from the nearest level; with `source`, from the same probe."""
    block = rows.compress(rows["variable"] == CODES[name])
    prefix = f"{name}/" if source is None else f"{name}/{source}/"
    kept = [(time, value, float(key.rsplit("/")[-1])) for key, (time, value) in water.items() if key.startswith(prefix)]
    time, value, level = (
        np.concatenate([[point[index] for point in kept], block[column]])
        for index, column in enumerate(("time", "value", "level"))
    )
    found = np.full(len(mine), np.nan)
    if not len(time):
        return found
    order = np.argsort(time, kind="stable")
    time, value, level = time[order], value[order], np.nan_to_num(level[order]).round(1)
    wanted, offered = np.nan_to_num(mine["level"].astype(float)).round(1), np.unique(level)
    for own in np.unique(wanted):
        nearest = offered[np.abs(offered - own).argmin()]
        if source is None or nearest == own:
            here, there = np.flatnonzero(wanted == own), np.flatnonzero(level == nearest)
            before = there[(np.searchsorted(time[there], mine["time"][here], side="right") - 1).clip(0)]
            # A twin must be of the same moment, so that % takes over at once if the mg/L stop.
            near = np.abs(mine["time"][here] - time[before]) <= (_CONTEXT_AGE if source is None else 0)
            found[here] = np.where(near, value[before], np.nan)
    return found


def _note(rows: np.ndarray, source: str, water: Water) -> None:
    for name in _CONTEXT:
        mine = rows.compress(rows["variable"] == CODES[name])[-_CONTEXT_KEPT:]
        for time, value, level in mine[["time", "value", "level"]].tolist():
            key = f"{name}/{source}/{level:.1f}"
            water[key] = max(water.get(key, (time, value)), (time, value))
    if water:
        newest = sorted(water, key=water.__getitem__, reverse=True)
        oldest = water[newest[0]][0] - _CONTEXT_AGE
        for key in [key for place, key in enumerate(newest) if place >= _CONTEXT_KEPT or water[key][0] < oldest]:
            del water[key]


def coolest(water: Water) -> tuple[float, float] | None:
    """The lowest recent temperature at a known depth, and that depth."""
    column = [
        (value, float(key.rsplit("/")[-1])) for key, (_, value) in water.items() if key.startswith("temperature/")
    ]
    return min((point for point in column if point[1] == point[1]), default=None)
