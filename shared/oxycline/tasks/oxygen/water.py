"""The task's features: each sample's drivers, their recent means, and what a real probe read."""

import gsw
import numpy as np

from oxycline.arrays import Arrays, nest, part
from oxycline.physics.oxygen import saturation_mg_l
from oxycline.tasks import samples
from oxycline.tasks.oxygen import drift
from oxycline.times import HOUR

DRIVERS = ("depth", "salinity", "temperature", "chlorophyll")
DEPTH, SALINITY, TEMPERATURE, CHLOROPHYLL = range(4)
LAYOUT = samples.Layout(
    variables=("salinity", "temperature", "chlorophyll", "conductivity", "oxygen", "oxygen_saturation"),
    recent=1024,
    # The run of the tide, the weather of the last hours, a lunar day, and a spell of weather.
    windows=(2 * HOUR, 6 * HOUR, 25 * HOUR, 72 * HOUR),
)


def advance(memory: Arrays, rows: np.ndarray) -> tuple[Arrays, list[Arrays]]:
    kept, table = samples.advance(LAYOUT, part("samples", memory), rows)
    anchors, pieces = part("anchor", memory), []
    if table and len((water := _water(table))["time"]):
        anchors = drift.anchors(anchors, water)
        pieces = [piece | nest("anchor", drift.bearing_on(anchors, piece)) for piece in samples.pieces(water)]
        anchors = drift.worth_keeping(anchors)
    return nest("samples", kept) | nest("anchor", anchors), pieces


def without_anchors(features: Arrays) -> Arrays:
    return {name: column for name, column in features.items() if not name.startswith("anchor/")}


def _water(table: Arrays) -> Arrays:
    """`drivers` [N, 4] and `means` [N, W, 4] are in the order of DRIVERS, and NaN where unknown."""
    table = samples.take(table, ~np.isnan(table["known"][:, 1]))
    drivers = _drivers(table["depth"], table["known"])
    direct, percent = table["own"][:, 4:].T
    converted = percent / 100 * saturation_mg_l(drivers[:, TEMPERATURE], drivers[:, SALINITY])
    return {name: table[name] for name in ("time", "depth", "level")} | {
        "drivers": drivers,
        "means": _drivers(table["means"][..., -1], table["means"]),
        "measured": np.where(np.isnan(direct), converted, direct),
    }


def _drivers(depth: np.ndarray, values: np.ndarray) -> np.ndarray:
    salinity, temperature, chlorophyll, conductivity = np.moveaxis(values[..., :4], -1, 0)
    salinity = np.where(np.isnan(salinity), gsw.SP_from_C(conductivity / 1000, 25, 0), salinity)
    return np.stack([depth, salinity, temperature, chlorophyll], -1).astype(np.float32)
