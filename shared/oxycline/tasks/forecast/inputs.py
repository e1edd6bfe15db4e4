"""The default network's inputs: one case for each hour and level, so any chain of sensors fits.

Values enter as differences from the level's last one, divided by its spread over the window. That is what lets
a model carry over to a season, or a depth, that it never saw.
"""

import numpy as np

from oxycline.arrays import Arrays
from oxycline.tasks.base import Cases, outcomes
from oxycline.tasks.forecast.spans import Layout, ready, windows
from oxycline.times import HOUR


def squash(x: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.arcsinh(x))


def cases(layout: Layout, span: Arrays, leads: tuple[int, ...], floor: float) -> Cases:
    """`floor` is the least spread, about a sensor's resolution."""
    at = span["hour"] - span["start"]
    usable = ready(span["age"], at)
    when, level = np.nonzero(usable)
    profile = windows(span["depth"][..., 0], at)  # [hours, 24, levels]
    own = profile[when, :, level]
    last = own[:, -1:]
    spread = np.nanstd(own, axis=1, keepdims=True) + np.float32(floor)

    series, context = [np.nan_to_num((own - last) / spread), ~np.isnan(own)], []
    for neighbour in _neighbours(usable):
        other = np.where((neighbour[when, level] >= 0)[:, None], profile[when, :, neighbour[when, level]], np.nan)
        series.append(squash((other - other[:, -1:]) / spread))
        gap = np.abs(span["levels"][neighbour[when, level]] - span["levels"][level])[:, None]
        context += [squash((other[:, -1:] - last) / spread), np.where(np.isnan(other[:, -1:]), 0, squash(gap / 5))]

    top = profile[when, :, usable.argmax(axis=1)[when]]
    series.append(squash((top - top[:, -1:]) / spread))
    weather = _weather(dict(zip(layout.at_surface, span["surface"].T, strict=True)))
    weather = windows(weather, at)[when]
    weather[..., 0] = (weather[..., 0] - top) / 3
    angle = (span["hour"][when, None] % 24) * (2 * np.pi / 24)
    depth = span["levels"][level, None]
    context += [np.log(spread) / 2 + 1, squash(depth / 5) / 2, squash((top[:, -1:] - last) / spread)]
    context += [np.sin(angle), np.cos(angle), span["age"][at[when], level, None] / 3]

    fresh = span["age"][at[when], level] < 1
    issued, target = span["hour"][when] * HOUR, np.full(len(leads), layout.target)
    return Cases(
        inputs={
            "water": np.stack(series, axis=-1, dtype=np.float32),
            "weather": np.concatenate([np.nan_to_num(weather), ~np.isnan(weather)], axis=-1, dtype=np.float32),
            "context": np.concatenate(context, axis=-1, dtype=np.float32),
        },
        issued=issued,
        lead=np.array(leads) * HOUR,
        variable=target,
        depth=depth,
        outcomes=outcomes(issued[fresh], target[:1], depth[fresh, 0], last[fresh, 0]),
        offset=last,
        gain=spread,
        notes={"history": own},
    )


def _neighbours(usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[hours, levels] twice: the nearest working level above and below each, or -1."""
    count = usable.shape[1]
    above = np.maximum.accumulate(np.where(usable, np.arange(count), -1), axis=1)
    below = np.minimum.accumulate(np.where(usable, np.arange(count), count)[:, ::-1], axis=1)[:, ::-1]
    none = np.full((len(usable), 1), -1)
    return np.hstack([none, above[:, :-1]]), np.hstack([np.where(below == count, -1, below)[:, 1:], none])


def _weather(surface: Arrays) -> np.ndarray:
    """[T, 3] air temperature, wind and sunlight, from whichever feeds a site has."""
    wind = np.where(
        np.isnan(surface["wind_speed"]), np.hypot(surface["wind_u"], surface["wind_v"]), surface["wind_speed"]
    )
    sun = np.where(np.isnan(surface["shortwave_down"]), surface["shortwave_net"], surface["shortwave_down"])
    return np.stack([surface["air_temperature"], wind / 6, sun / 300], axis=-1)
