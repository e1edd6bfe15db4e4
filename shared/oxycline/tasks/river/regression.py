"""Robust regressions with an intercept for each station: what a few hundred samples can support.

There is one for each quantity and each set of other quantities that may be measured beside it.
"""

from typing import NamedTuple

import numpy as np

from oxycline.arrays import Arrays
from oxycline.tasks.river.water import SALTS

BITS = 2 ** np.arange(4)
"""A set of measured quantities is numbered by the sum of their bits."""
_DEGREES = 4
"""Of Student's t, for the errors: a storm or a slip of the pen must not tilt the fit."""
_LEAST_ROWS = 8
_SUSPECT = 0.25
"""The weight of a suspect value, such as half of a detection limit."""
_BELIEF = 0.3
"""The prior on each variance, in degrees of freedom."""


class Fit(NamedTuple):
    weights: np.ndarray
    """[P + 1] The intercept is last."""
    effects: np.ndarray
    """[stations] 0 for a station with no samples."""
    spreads: np.ndarray
    """[stations] The expected error, which is larger where the effect is less certain."""


def fit_all(table: Arrays, stations: int, units: np.ndarray) -> Arrays:
    """From scaled `drivers` [N, D], `given` and `truth` [N, 4] (NaN if unknown), `suspect` and `site`.

    Returns `weights` [16 sets, 4, D + 4 + 1], and `effects` and `spreads` [stations, 16, 4]. `units` [4] is the
    size of one scaled unit of each quantity.
    """
    drivers, given = table["drivers"], table["given"]
    size = drivers.shape[1] + 4
    fits: dict[tuple[int, int], Fit] = {}
    for number in range(16):
        measured = (number & BITS) > 0
        columns = np.c_[drivers, np.where(measured, given, 0)]
        for target in range(4):
            start = np.zeros(size + 1)
            guide = next((salt for salt in SALTS if measured[salt] and target in SALTS), None)
            if measured[target]:
                start[size - 4 + target] = 1
            elif guide is not None:
                start[size - 4 + guide] = units[guide] / units[target]  # in proportion, until the data say otherwise
            options = [fits[number - bit, target] for bit in BITS[measured].tolist() if not measured[target]]
            rest = table["truth"][:, target] - columns @ start[:-1]
            rows = ~np.isnan(rest)
            if not measured[target] and rows.sum() >= _LEAST_ROWS:
                trust = np.where(table["suspect"][rows, target], _SUSPECT, 1)
                own = _fit(columns[rows], rest[rows], table["site"][rows], trust, stations)
                options.append(own._replace(weights=own.weights + start))
            unfitted = Fit(start, np.zeros(stations), np.ones(stations))
            fits[number, target] = min(options, key=lambda fit: fit.spreads[1:].mean(), default=unfitted)
    weights, effects, spreads = (np.reshape(column, (16, 4, -1)) for column in zip(*fits.values(), strict=True))
    return {"weights": weights, "effects": effects.transpose(2, 0, 1), "spreads": spreads.transpose(2, 0, 1)}


def _fit(columns: np.ndarray, truth: np.ndarray, site: np.ndarray, trust: np.ndarray, stations: int) -> Fit:
    """Empirical Bayes: the data decide how far each slope, and the stations' effects, are drawn towards zero."""
    centre, unit = np.median(truth), max(truth.std(), 1e-3)
    x, y = np.c_[columns, np.ones(len(truth))], (truth - centre) / unit
    expected = np.r_[np.full(x.shape[1] - 5, 0.005), np.full(4, 0.02), 1.0]
    prior, between, noise, robust = 3 * expected, 0.05, 0.2, np.ones(len(y))
    for step in range(12):
        weight = trust * robust / noise
        # The stations' intercepts are eliminated first, so the cost is linear in their number.
        doubt = 1 / (np.bincount(site, weight, stations) + 1 / between)
        sums = np.stack([np.bincount(site, weight * column, stations) for column in np.c_[x, y].T], 1)
        share = sums * doubt[:, None]
        system = (x.T * weight) @ np.c_[x, y] - sums[:, :-1].T @ share
        covariance = np.linalg.inv(system[:, :-1] + np.diag(1 / prior))
        slopes = covariance @ system[:, -1]
        effects = share[:, -1] - share[:, :-1] @ slopes

        within = x - share[site, :-1]
        error, unsure = y - x @ slopes - effects[site], ((within @ covariance) * within).sum(1) + doubt[site]
        effect_doubt = doubt + ((share[:, :-1] @ covariance) * share[:, :-1]).sum(1)
        prior[:-1] = ((slopes**2 + _BELIEF * expected) / (1 - covariance.diagonal() / prior + _BELIEF))[:-1]
        between = ((effects**2).sum() + _BELIEF * 0.02) / ((1 - effect_doubt / between).sum() + _BELIEF)
        noise = ((trust * robust * error**2).sum() + _BELIEF * 0.02) / (len(y) - weight @ unsure + _BELIEF)
        if step > 1:
            robust = (_DEGREES + 1) / (_DEGREES + (error**2 + unsure) / noise)
    # A few stations say little of how much another may differ.
    sampled = np.bincount(site, minlength=stations) > 0
    variance = noise * (1 + 4 / len(y)) + np.where(sampled, doubt, between + 4 / sampled.sum() ** 2)
    slopes = unit * slopes
    slopes[-1] += centre
    return Fit(slopes, unit * effects, unit * np.sqrt(variance))
