"""The names that columns go by. A name is written as `units.squash` leaves it."""

import re
from functools import lru_cache
from typing import NamedTuple

from oxycline import variables
from oxycline.readers import units, zones
from oxycline.readers.units import Conversion, squash, words

MAX_NAME = 200

_ROLES = {
    "site": "site station",
    "label": "sitename siteid siteno sitecode stationname stationid stationcode location locationname "
    "monitoringlocationidentifier",
    "level": "levelm",
    "variable": "variable parameter",
    "value": "value result",
    "unit": "unit units",
    "flag": "flag",
    "zone": "tzcd tz timezone",
    "fraction": "timefractsec",
    "year": "year yyyy yy yr",
    "month": "month mm mo",
    "day": "day dd dy",
    "hour": "hour hh hr",
    "minute": "minute min mn",
    "second": "second sec ss",
    "direction": "wdir wdirdegt wd winddir winddirdeg winddirection winddirectiondeg winddirectiondegrees "
    "windfromdirection windfromdirectiondegrees",
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
_TIME = re.compile(
    r"(sample|sampling|observation|obs|local|utc|gmt|unix|epoch|measurement|reading|valid|activitystart)?"
    r"(date(and)?time(stamp)?|timestamp|date|time|ts|epoch|datum(zeit|uhrzeit)?|uhrzeit|zeit(stempel)?|dato|tid(spunkt)?"
    r"|fecha(y?hora)?|hora|(date)?heure)"
    r"(local|utc|gmt|z|iso(8601)?|lst|unix|epoch|sec|seconds(since19700101t000000z)?|ampm|tt|[ymdhs]|\d"
    r"|[a-z]{1,2}[sd]t|[cew]es?t)*+"
)
_ZONE_NAME = re.compile(rf"{zones.REGION.pattern}|\([A-Za-z ]+ Time\)")

_OXYGEN = "oxygen oxygen_saturation"
# Variables: names that imply our unit if none is stated | names that need a unit. The unit picks among the variables.
_NAMES = {
    "temperature": "temp watertemp watertemperature wtemp wtmp otmp wtr thetao seatemperature temperatur temperatura "
    "wassertemperatur | t tw wt",
    _OXYGEN: "doobs | do odo rdo ldo o2 doxy dox dissolvedoxygen dissolvedo2 dissoxygen oxy sauerstoff oksygen oxigeno "
    "oxygene moleconcentrationofdissolvedmolecularoxygeninseawater",
    "oxygen_saturation": "dosat o2sat dissolvedoxygensaturation |",
    "salinity": "sal psal salt seawatersalinity practicalsalinity salinitet salinidad salinite salzgehalt | so",
    "chlorophyll": "chl chla chlorophylla chlfluor clcon cphl massconcentrationofchlorophyllinseawater |",
    "ph": "seawaterphreportedontotalscale |",
    "turbidity": "turb |",
    "conductivity": "| ec spcond spc sc specificconductance specificconductivity speccond electricalconductivity",
    "tds": "| totaldissolvedsolids",
    "sodium": "| na",
    "discharge": "| flow streamflow q",
    "load": "| pollutantload",
    "sea_surface_temperature": "sst |",
    "sea_surface_salinity": "sss |",
    "sea_surface_height": "zos | ssh sealevel",
    "mixed_layer_depth": "mld mlotst |",
    "current_u": "uo |",
    "current_v": "vo |",
    "air_temperature": "airtemp atmp atemp tair airt lufttemperatur | t2m",
    "dew_point": "dewp dewpt |",
    "relative_humidity": "rh | humidity",
    "air_pressure": "| barometricpressure barometer baro bp bar atmosphericpressure",
    "precipitation": "| rainrate",
    "wind_u": "u10 |",
    "wind_v": "v10 |",
    "wind_speed": "| wspd ws wind",
    "stress_u": "taux |",
    "stress_v": "tauy |",
    "shortwave_down": "| solarradiation srad swrad",
    "nonsolar_heat": "nonsolarheatflux |",
}
# These give way to any other column for the same variable.
_VAGUE = {"cond": "conductivity", "conduct": "conductivity", "leitfahigkeit": "conductivity"}
_IN_SITU = ("actualconductivity", "seawaterelectricalconductivity", "cndc", "lowrange", "highrange", "fullrange")
_DEPTHS = (
    "depth",
    "dep",
    "deph",
    "sampledepth",
    "sensordepth",
    "tiefe",
    "dybde",
    "profundidad",
    "profondeur",
    "verticalposition",
    "z",
)
_PRESSURES = ("pres", "pressure", "seawaterpressure")
_FILLER = {"avg", "mean", "average", "smp", "value", "conc", "concen", "concentration", "at", "in", "water", "deg"}
_NOISE = re.compile(
    r"^Ch: ?\d+ - |\((LGR|SEN) S/N.*|\(\d{5,}\)|I[PT]+S-\d\d|(@|\bat)? ?(?<!\d)25 ?(°|deg)? ?C\b", re.IGNORECASE
)
_AT_DEPTH = re.compile(r"(?:^| )(\d+(?:[.,]\d+)?) (m|cm|ft)(?: |$)")
_ACCEPTED = {variable.name: units.accepted(variable) for variable in variables.VARIABLES} | {"depth": units.LENGTHS}
_USGS_COLUMN = re.compile(r"(?:X_|\d+_)(\d{5})(?:_000(?:00|03|08|11))?")
_USGS = {
    "00010": "temperature degC",
    "00011": "temperature degF",
    "00020": "air_temperature degC",
    "00025": "air_pressure mmHg",
    "00060": "discharge cfs",
    "00061": "discharge cfs",
    "00095": "conductivity uS/cm",
    "00300": "oxygen mg/L",
    "00301": "oxygen_saturation %",
    "00400": "ph",
    "00480": "salinity ppt",
    "00930": "sodium mg/L",
    "32316": "chlorophyll ug/L",
    "63680": "turbidity FNU",
    "70300": "tds mg/L",
    "72137": "discharge cfs",
}


class Quantity(NamedTuple):
    name: str
    """A variable, or `depth`."""
    factor: float = 1.0
    offset: float = 0.0
    depth: float | None = None
    """From a name such as `temp_5m`."""
    rank: int = 0
    """Of two columns for one thing, the lower rank is read."""
    assumed: bool = False
    """The unit was not stated."""
    in_situ: bool = False
    """Conductivity at the water's own temperature."""

    def is_in(self, unit: str) -> bool | None:
        """Whether this is the column's unit, or None if it is no unit of this quantity."""
        found = _ACCEPTED[self.name].get(squash(unit))
        return None if found is None else found == (abs(self.factor), self.offset)

    @property
    def below_a_thousand(self) -> bool:
        """Whether no possible value has four digits in the column's unit."""
        return self.name != "depth" and (variables.HIGH[variables.CODES[self.name]] - self.offset) / self.factor < 1000


class _Entry(NamedTuple):
    quantity: Quantity
    units: dict[str, Conversion]
    needs_unit: bool = True


def _entries() -> dict[str, list[_Entry]]:
    table: dict[str, list[_Entry]] = {}

    def add(name: str, variable: str, needs_unit: bool = True, **more: int) -> None:
        table.setdefault(name, []).append(_Entry(Quantity(variable)._replace(**more), _ACCEPTED[variable], needs_unit))  # type: ignore[arg-type]

    for variable in variables.VARIABLES:
        for name in filter(None, (variable.name, variable.standard_name)):
            add(squash(name), variable.name, False, assumed=True)
    add("oxygen", "oxygen_saturation")
    for meant, names in _NAMES.items():
        implied, bare = (part.split() for part in names.split("|"))
        for name in implied + bare:
            for each in meant.split():
                add(name, each, name in bare, assumed=True, rank=int(len(name) < 2))
    for name, each in _VAGUE.items():
        add(name, each, rank=1)
    for name in _IN_SITU:
        add(name, "conductivity", rank=2, in_situ=True)
    for name in _DEPTHS:
        table[name] = [
            _Entry(Quantity("depth", rank=name in ("z", "verticalposition"), assumed=True), units.LENGTHS, name == "z")
        ]
    barometric = dict.fromkeys(("hpa", "mb", "mbar"), units.SAME)
    for name in _PRESSURES:
        table[name] = [
            _Entry(Quantity("depth", rank=2), units.DECIBARS),
            _Entry(Quantity("air_pressure", rank=1), barometric),
        ]
    return table


_ENTRIES = _entries()


@lru_cache(4096)
def role(header: str) -> str | None:
    """What a column that holds no measurement is for."""
    name = squash(_ZONE_NAME.sub("", header[:MAX_NAME]))
    return _ROLE_OF.get(name) or ("time" if _TIME.fullmatch(name) else None)


def _split(header: str) -> list[tuple[str, list[str]]]:
    """Each known name that the header starts with, longest first, and the words after it."""
    if usgs := _USGS_COLUMN.fullmatch(header.strip()):
        header = _USGS.get(usgs[1], "")
    found = words(_NOISE.sub(" ", header[:MAX_NAME]))
    if found[:1] in (["avg"], ["mean"], ["average"]):
        del found[0]
    starts = (("".join(found[:count]), found[count:]) for count in range(len(found), 0, -1))
    return [(name, rest) for name, rest in starts if name in _ENTRIES]


@lru_cache(4096)
def resembles(header: str) -> str | None:
    """The variable that a header seems to name, whatever its unit."""
    return next((_ENTRIES[name][0].quantity.name for name, _ in _split(header)), None)


@lru_cache(4096)
def quantity(header: str) -> Quantity | None:
    """What a header such as `Temp 5 m (°F)` measures, and how to convert its values."""
    for name, rest in _split(header):
        if name in ("wtr", "doobs") and len(rest) == 1:  # the lake observatories' way to give a depth
            rest = [*rest, "m"]
        for unit, depth in _readings_of([word for word in rest if word not in _FILLER]):
            for entry in _ENTRIES[name]:
                if not unit and not entry.needs_unit:
                    return entry.quantity._replace(depth=depth)
                if found := units.find(unit, entry.units):
                    factor = -found[0] if name == "z" else found[0]
                    return entry.quantity._replace(factor=factor, offset=found[1], depth=depth, assumed=False)
    return None


def _readings_of(rest: list[str]) -> list[tuple[str, float | None]]:
    """Ways to take the words after a name as a unit and a depth. A number may count the sensor."""
    ways: list[tuple[list[str], float | None]] = [(rest, None)]
    ways += [(rest[:place] + rest[place + 1 :], None) for place, word in enumerate(rest) if word.isdigit()]
    if at := _AT_DEPTH.search(text := " ".join(rest)):
        depth = float(at[1].replace(",", ".")) * units.LENGTHS[at[2]][0]
        ways.append((f"{text[: at.start()]} {text[at.end() :]}".split(), depth))
    return [("".join(unit), depth) for unit, depth in ways]
