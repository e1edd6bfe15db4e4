"""The names, units and quality flags that NetCDF and GRIB variables go by."""

import re
from typing import NamedTuple

import numpy as np
import xarray as xr

from oxycline import variables
from oxycline.errors import UserError
from oxycline.readings import Flag

# These come before standard names, which in ERA5's files call a downward flux "upward".
ECMWF = {
    "sst": "sea_surface_temperature",
    "t2m": "air_temperature",
    "d2m": "dew_point",
    "sp": "air_pressure",
    "tcc": "cloud_fraction",
    "u10": "wind_u",
    "v10": "wind_v",
    "si10": "wind_speed",
    "ssrd": "shortwave_down",
    "ssr": "shortwave_net",
    "strd": "longwave_down",
    "str": "longwave_net",
    "sshf": "sensible_heat",
    "slhf": "latent_heat",
}
_PMEL = {
    "T_20": "temperature",
    "T_25": "temperature",
    "S_41": "salinity",
    "U_320": "current_u",
    "V_321": "current_v",
    "AT_21": "air_temperature",
    "RH_910": "relative_humidity",
    "BP_915": "air_pressure",
    "WU_422": "wind_u",
    "WV_423": "wind_v",
    "WS_401": "wind_speed",
    "RD_495": "shortwave_down",
}
_STANDARD = {variable.standard_name: variable.name for variable in variables.VARIABLES if variable.standard_name} | {
    "sea_water_potential_temperature": "temperature",
    "sea_water_salinity": "salinity",
    "sea_surface_foundation_temperature": "sea_surface_temperature",
    "mole_concentration_of_dissolved_molecular_oxygen_in_sea_water": "oxygen",
    "moles_of_oxygen_per_unit_mass_in_sea_water": "oxygen",
    "volume_fraction_of_oxygen_in_sea_water": "oxygen",
    "sea_water_ph_reported_on_total_scale": "ph",
    "air_pressure": "air_pressure",
    "air_pressure_at_sea_level": "air_pressure",
}
_SEA_WATER_KG_L = 1.025

# Our unit: {theirs, as `_spelling` writes them: factor}
_FACTORS: dict[str, dict[str, float]] = {
    "degC": {"c degc degreec degreesc celsius degreecelsius degreescelsius k kelvin": 1},
    "psu": {"psu pss78 1 1e3 0.001 ppt": 1},
    "m": {"m meter meters metre metres": 1, "cm": 0.01},
    "m/s": {"ms1 m/s": 1, "cms1 cm/s": 0.01},
    "hPa": {"hpa mbar millibar millibars": 1, "pa": 0.01},
    "N/m2": {"nm2 n/m2 pa": 1},
    "W/m2": {"wm2 w/m2": 1, "jm2 j/m2": 1 / 3600},
    "mg/m3": {"mgm3 mg/m3 milligramm3 ugl1 ug/l": 1, "kgm3": 1e6},
    "mg/L": {
        "mgl1 mg/l": 1,
        "kgm3": 1000,
        "mmolm3 mmol/m3 umoll1 umol/l": 1 / 31.251,
        "molm3": 1000 / 31.251,
        "umolkg1 umol/kg micromole/kg": _SEA_WATER_KG_L / 31.251,
        "mll1 ml/l": 1.42903,
    },
    "%": {"% percent": 1, "1": 100},
    "1": {"1 (01)": 1, "% percent": 0.01},
    "pH": {"1": 1},
    "NTU": {"1 ntu": 1},
}

# A provider's flag, from 0 to 9, as QARTOD's.
_OCEANSITES = np.array([2, 1, 1, 4, 4, 1, 2, 2, 3, 9], np.uint8)
_PMEL_QUALITY = np.array([9, 1, 1, 1, 3, 4, 2, 2, 2, 2], np.uint8)
_QARTOD = np.array([2, 1, 2, 3, 4, 2, 2, 2, 2, 9], np.uint8)


class Meaning(NamedTuple):
    code: int
    factor: float
    offset: float
    accumulated: bool
    """Energy summed over a period, which `factor` takes to be an hour."""


def ours(field: xr.DataArray) -> str | None:
    name = str(field.name)
    if name in ("u100", "v100", "u", "v", "t") and "GRIB_paramId" in field.attrs:
        return None  # aloft, though their standard names are those of the surface
    return ECMWF.get(name) or _PMEL.get(name) or _STANDARD.get(str(field.attrs.get("standard_name")))


def meaning(field: xr.DataArray, name: str) -> Meaning:
    code, stated = variables.CODES[name], str(field.attrs.get("units", ""))
    unit, theirs = variables.VARIABLES[code].unit, _spelling(stated)
    for spellings, factor in (_FACTORS.get(unit, {}) | {_spelling(unit): 1}).items():
        if theirs in spellings.split():
            return Meaning(code, factor, -273.15 if theirs in ("k", "kelvin") else 0, theirs.startswith("j"))
    raise UserError(f"cannot convert {stated!r} to {unit}")


def _spelling(unit: str) -> str:
    return re.sub(r"[\s_*^-]|(?<=[a-z])\.", "", unit.lower().replace("\N{MICRO SIGN}", "u"))


def flags(dataset: xr.Dataset, name: str) -> xr.Variable | None:
    """The flags that the file gives this variable, as QARTOD's."""
    if f"{name}_QC" in dataset:
        return _translate(dataset[f"{name}_QC"], _OCEANSITES)
    for other in str(dataset[name].attrs.get("ancillary_variables", "")).split():
        if other in dataset and dataset[other].attrs.get("standard_name") == "aggregate_quality_flag":
            return _translate(dataset[other], _QARTOD)
    if name in _PMEL:
        # The quality of T_20 is QT_5020. Both components of the wind share that of its speed.
        number = 5000 + (401 if name.startswith("W") else int(name.split("_")[1]))
        for other in map(str, dataset.data_vars):
            if re.fullmatch(rf"Q\w*_{number}", other):
                return _translate(dataset[other], _PMEL_QUALITY)
    return None


def _translate(field: xr.DataArray, table: np.ndarray) -> xr.Variable:
    theirs = field.to_numpy().astype(float)
    known = (theirs >= 0) & (theirs <= 9)
    return xr.Variable(field.dims, np.where(known, table[np.where(known, theirs, 0).astype(int)], Flag.UNCHECKED))
