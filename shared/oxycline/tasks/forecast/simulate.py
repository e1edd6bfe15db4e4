"""A simulated water column, heated by the sun, stirred by the wind and heaved by an internal tide."""

import numpy as np

from oxycline.arrays import join
from oxycline.readings import Readings
from oxycline.times import HOUR
from oxycline.variables import CODES

LEVELS = (1.0, 3.0, 6.0, 10.0, 15.0)
_HEAT_CAPACITY = 4.1e6  # J/m3/K


def red_noise(rng: np.random.Generator, count: int, memory: float) -> np.ndarray:
    """Unit variance, forgetting over `memory` steps."""
    kernel = np.exp(-np.arange(6 * memory) / memory)
    return np.convolve(rng.normal(size=count + len(kernel) - 1), kernel / np.linalg.norm(kernel), "valid")


def water_column(site: str, end: int, seed: int, days: int = 60) -> Readings:
    rng = np.random.default_rng(seed)
    hour = end // HOUR + np.arange(1 - 24 * days, 1)
    daylight = np.sin(2 * np.pi * (hour % 24 - 6) / 24)
    sun = 750 * daylight.clip(0) * (0.7 + 0.2 * red_noise(rng, len(hour), 36)).clip(0.15, 1)
    wind = np.abs(4.5 + 2.5 * red_noise(rng, len(hour), 24))
    air = 14 + 2 * daylight + 2.5 * red_noise(rng, len(hour), 72)

    z = np.arange(24) + 0.5  # layers of 1 m
    absorbed = -np.diff(np.exp(-np.arange(25) / 2.5))
    water, column = 15 - 0.25 * z, np.empty((len(hour), len(LEVELS)))
    heave = 0.9 * np.sin(2 * np.pi * hour / 12.42) + 0.3 * red_noise(rng, len(hour), 6)
    gradient = np.diff(np.eye(len(z)), axis=0)
    for step in range(len(hour)):
        heat = sun[step] * absorbed
        heat[0] += (12 + 4 * wind[step]) * (air[step] - water[0]) - 110
        heat[-1] += 60 * (9 - water[-1])
        # m2/h: wind mixing that fades with depth, and overturning wherever the column is unstable.
        mixing = 0.03 + 0.04 * wind[step] ** 2 * np.exp(-z[1:] / 2.5) + 5 * (np.diff(water) > 0)
        water = np.linalg.solve(np.eye(len(z)) + gradient.T * mixing @ gradient, water + heat * 3600 / _HEAT_CAPACITY)
        column[step] = np.interp(np.multiply(LEVELS, 1 + heave[step] / 12), z, water)

    def series(name: str, value: np.ndarray, level: float = np.nan) -> np.ndarray:
        return Readings.of(
            site, "simulated", time=hour * HOUR, variable=CODES[name], value=value.round(3), level=level
        ).rows

    column += rng.normal(0, 0.01, column.shape)
    chain = [series("temperature", value, level) for value, level in zip(column.T, LEVELS, strict=True)]
    weather = [series("shortwave_down", sun), series("wind_speed", wind), series("air_temperature", air)]
    rows = join(*chain, *weather)
    return Readings(site, "simulated", rows.take(np.argsort(rows["time"], kind="stable")))
