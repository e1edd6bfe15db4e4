"""The forecasting tasks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from oxycline.arrays import Arrays
from oxycline.readings import Readings
from oxycline.settings.sites import Site
from oxycline.tasks.base import Cases, Config, Task
from oxycline.tasks.forecast import inputs, risk, simulate, spans
from oxycline.tasks.forecast.spans import WINDOW, Layout
from oxycline.times import HOUR

if TYPE_CHECKING:
    from oxycline.training.recipe import Recipe


@dataclass(frozen=True)
class Forecast(Task):
    name: str
    layout: Layout
    leads: tuple[int, ...]
    resolution: float
    baseline: str = "persistence"

    @property
    def needs(self) -> str:  # type: ignore[override]
        return f"at least {spans.MIN_HISTORY} hours of {self.layout.at_depth[0]} at one level"

    def advance(self, memory: Arrays, rows: np.ndarray, site: Site) -> tuple[Arrays, list[Arrays]]:
        return spans.advance(self.layout, memory, rows, site.allowance_hours)

    def cases(self, features: Arrays, config: Config | None, site: str) -> Cases:
        return inputs.cases(self.layout, features, self.leads, self.resolution)

    def baselines(self, cases: Cases, config: Config | None) -> dict[str, Arrays]:
        history = cases.notes["history"]
        last = np.broadcast_to(history[:, -1:], cases.shape)
        yesterday = history[:, (cases.lead // HOUR - 1) % WINDOW]
        guesses = {"persistence": last, "same-hour-yesterday": np.where(np.isnan(yesterday), last, yesterday)}
        return {
            name: {"value": cases.to_model(guess), "scale": np.ones(cases.shape)} for name, guess in guesses.items()
        }

    def recipe(self, name: str, options: Config) -> "Recipe":
        from oxycline.tasks.forecast.recipes import RECIPES
        from oxycline.training.recipe import choose

        return choose(RECIPES, name, options)

    def simulate(self, site: str, end: int, seed: int) -> list[Readings]:
        return [simulate.water_column(site, end, seed)]


class OxygenForecast(Forecast):
    def simulate(self, site: str, end: int, seed: int) -> list[Readings]:
        return [simulate.fish_pen(site, end, seed)]

    def annotate(self, cases: Cases, outputs: Arrays, answers: Arrays, site: Site) -> Arrays:
        limit = site.limits.oxygen_below_mg_l
        return {"p_below": risk.chance_below(limit, **answers).round(4), "limit": np.array(limit)}


_WEATHER = ("air_temperature", "wind_u", "wind_v", "wind_speed", "shortwave_down", "shortwave_net")

PROFILE = Forecast(
    name="profile",
    layout=Layout(
        at_depth=("temperature",),
        at_surface=_WEATHER,
    ),
    leads=(6, 12, 18, 24),
    resolution=0.005,
)
OXYGEN = OxygenForecast(
    name="oxygen-forecast",
    layout=Layout(at_depth=("oxygen",), at_surface=_WEATHER),
    leads=tuple(range(1, 25)),
    resolution=0.05,
)
