"""The names and units that columns go by."""

import re
from typing import NamedTuple

from oxycline import variables
from oxycline.errors import UserError

ROLES = {
    "time": ("time", "date", "datetime", "timestamp"),
    "site": ("site", "station"),
    "depth": ("depth", "depth_m"),
    "level": ("level_m",),
    "variable": ("variable",),
    "value": ("value",),
    "unit": ("unit",),
    "flag": ("flag",),
}
_ALIASES = {
    "u10": "wind_u",
    "v10": "wind_v",
    "taux": "stress_u",
    "tauy": "stress_v",
    "sst": "sea_surface_temperature",
    "sss": "sea_surface_salinity",
    "ec": "conductivity",
    "nonsolar_heat_flux": "nonsolar_heat",
}
# Our unit: {their unit: (factor, offset)}
_CONVERSIONS: dict[str, dict[str, tuple[float, float]]] = {
    "degC": {"c": (1, 0), "degf": (5 / 9, -160 / 9), "k": (1, -273.15)},
    "hPa": {"pa": (0.01, 0)},
    "mg/L": {},
    "mm/h": {"m_s": (3.6e6, 0)},
    "%": {"percent": (1, 0)},
}
_OXYGEN = {"umol_l": (1 / 31.251, 0.0)}


class Quantity(NamedTuple):
    code: int
    factor: float
    offset: float


def normal(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower().replace("%", " percent ").replace("°", " deg")).strip("_")


def role(header: str) -> str | None:
    return next((role for role, names in ROLES.items() if normal(header) in names), None)


def quantity(header: str) -> Quantity | None:
    """The variable that a header such as `temperature_degC` names, and how to convert its values."""
    text = normal(header)
    for name in sorted([*variables.CODES, *_ALIASES], key=len, reverse=True):
        if text == name or text.startswith(name + "_"):
            code, unit = variables.CODES[_ALIASES.get(name, name)], text[len(name) + 1 :]
            ours = variables.VARIABLES[code]
            known = {"": (1.0, 0.0), normal(ours.unit): (1.0, 0.0), **_CONVERSIONS.get(ours.unit, {})}
            if found := (known | (_OXYGEN if ours.name == "oxygen" else {})).get(unit):
                return Quantity(code, *found)
            raise UserError(f"{header!r}: cannot convert {unit!r} to {ours.unit}")
    return None
