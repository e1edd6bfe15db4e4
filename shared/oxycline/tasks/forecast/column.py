"""What the rest of the water column says about each level. Levels that are not working are passed over."""

from dataclasses import dataclass

import numpy as np

ALIKE = 0.2
"""Levels that stay within about this of each other, in degC or mg/L, are in one mixed layer."""
DIFFUSIVITY = 1.0
"""m2 a day, about 1e-5 m2/s. It only sets the size of an input, which the network scales."""


@dataclass(frozen=True)
class Window:
    """The last 24 hours of one variable, from each of H hours at each of D levels. All are 0 where unknown."""

    anomaly: np.ndarray
    """[H, D, 24] from the mean"""
    mean: np.ndarray
    """[H, D, 1], like the next two"""
    spread: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, floor: float) -> "Window":
        """`floor` is added to the spread: about a sensor's resolution."""
        seen = ~np.isnan(values)
        count = seen.sum(axis=-1, keepdims=True)
        mean = np.where(seen, values, 0).sum(axis=-1, keepdims=True) / count.clip(1)
        anomaly = np.where(seen, values - mean, 0)
        spread = np.sqrt(np.square(anomaly).sum(axis=-1, keepdims=True) / count.clip(1)) + floor
        return cls(anomaly, mean, spread, count > 0)

    @property
    def standard(self) -> np.ndarray:
        return self.anomaly / self.spread


@dataclass(frozen=True)
class Column:
    series: list[np.ndarray]
    """[H, D, 24] each"""
    figures: list[np.ndarray]
    """[H, D, 1] each, like the rest"""
    exposure: np.ndarray
    """From 1 in the surface mixed layer to 0 for a level that is cut off from it."""
    heating: list[np.ndarray]
    """Three ways to share out the surface's heat: evenly in the mixed layer, thinned by its depth, and as sunlight."""
    stirring: list[np.ndarray]
    """The differences that a wind would even out."""


def describe(own: Window, z: np.ndarray, usable: np.ndarray) -> Column:
    """From depths z [D] and `usable` [H, D]."""
    hour, standard = np.arange(len(usable))[:, None], own.standard
    series, figures, slopes, gaps, contrasts = [], [], [], [], []
    for neighbour in _neighbours(usable):
        exists = (neighbour >= 0)[..., None]
        step = (own.mean[hour, neighbour] - own.mean) * exists
        gap = np.abs(z[neighbour] - z)[..., None] * exists
        now = step + (own.anomaly[hour, neighbour] - own.anomaly)[..., -1:] * exists
        series.append(standard[hour, neighbour] * exists)
        contrasts.append(np.arcsinh(now / own.spread))
        figures += [np.arcsinh(step / own.spread), contrasts[-1], np.arcsinh(gap / 5)]
        figures.append(np.log(own.spread[hour, neighbour] / own.spread) * exists)
        slopes.append(step / gap.clip(0.01))
        gaps.append(gap)
    thickness = (gaps[0] + gaps[1]) / 2
    figures.append(np.arcsinh(DIFFUSIVITY * (slopes[0] + slopes[1]) / thickness.clip(0.01) / own.spread))

    # Averaging over the levels that share a layer, or that heave together, takes out each sensor's noise.
    covariance = own.anomaly @ own.anomaly.mT / own.anomaly.shape[-1]
    variance = np.diagonal(covariance, axis1=1, axis2=2)[..., None]
    distance = variance + variance.mT - 2 * covariance + (own.mean - own.mean.mT) ** 2
    alike = np.exp(-distance / (2 * ALIKE**2)) * usable[:, None]
    layer = alike / alike.sum(axis=-1, keepdims=True).clip(1e-9)
    together = covariance / own.spread / own.spread.mT * (usable[:, None] & ~np.eye(len(z), dtype=bool))
    together *= np.abs(together)
    top, bottom = usable.argmax(axis=1)[:, None], len(z) - 1 - usable[:, ::-1].argmax(axis=1)[:, None]
    series += [np.arcsinh(each / own.spread) for each in (layer @ own.anomaly, own.anomaly[hour, top])]
    series.append(together @ standard / (np.abs(together).sum(axis=-1, keepdims=True) + 0.3))

    exposure = alike[hour, top].mT
    mixed_depth = (exposure * thickness).sum(axis=1, keepdims=True) + np.abs(z[top, None]) + 1
    others = (own.mean[hour, top], own.mean[hour, bottom], layer @ own.mean)
    to_top, to_bottom, to_layer = (np.arcsinh((mean - own.mean) / own.spread) for mean in others)
    figures += [to_top, to_bottom, to_layer, exposure, np.log(mixed_depth) / 2 - 1, np.arcsinh(others[0] - others[1])]
    heating = [exposure, exposure * np.sqrt(20 / mixed_depth), np.exp(-np.abs(z[:, None]) / 5)]
    stirring = [contrasts[0], to_top, *(exposure * each for each in (contrasts[1], to_bottom, to_layer))]
    return Column(series, figures, exposure, heating, stirring)


def _neighbours(usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[H, D] twice: the nearest working level above and below each, or -1."""
    count = usable.shape[1]
    above = np.maximum.accumulate(np.where(usable, np.arange(count), -1), axis=1)
    below = np.minimum.accumulate(np.where(usable, np.arange(count), count)[:, ::-1], axis=1)[:, ::-1]
    none = np.full((len(usable), 1), -1)
    return np.hstack([none, above[:, :-1]]), np.hstack([np.where(below == count, -1, below)[:, 1:], none])
