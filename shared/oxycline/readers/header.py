"""From a header to a plan: which column holds what."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from oxycline import variables
from oxycline.errors import UserError
from oxycline.readers import lexicon
from oxycline.readers.base import DateOrder
from oxycline.readers.lexicon import Quantity
from oxycline.readers.units import squash

MAX_COLUMNS = 1000
Meanings = tuple[tuple[str, str], ...]

_DATE_PARTS = ("year", "month", "day")
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]\s*$")


@dataclass(frozen=True)
class Dialect:
    """What a publisher's files leave unsaid. Any one of `marks` in the header identifies it."""

    marks: tuple[str, ...] = ()
    meanings: dict[str, str] = field(default_factory=dict)
    utc: bool = False
    date_order: DateOrder | None = None
    nines_are_missing: bool = False


_NERRS = Dialect(
    ("fspcond", "isswmp", "fwspd"), {"spcond": "spcond mS/cm", "bp": "bp hPa", "wspd": "wspd m/s"}, date_order="mdy"
)
_NDBC = Dialect(
    ("wvht", "otmp", "gst"),
    {"cond": "actual conductivity mS/cm", "wspd": "wspd m/s", "bar": "bar hPa", "pres": "pres hPa"},
    utc=True,
    nines_are_missing=True,
)
_EXO = Dialect(("timefractsec",), {"conduscm": "actual conductivity uS/cm", "condmscm": "actual conductivity mS/cm"})


@dataclass
class Plan:
    """Columns are given by their place in the header."""

    titles: list[str]
    dialect: Dialect
    times: list[int] = field(default_factory=list)
    roles: dict[str, int] = field(default_factory=dict)
    measures: dict[int, Quantity] = field(default_factory=dict)
    depth: tuple[int, Quantity] | None = None
    flags: dict[int, int] = field(default_factory=dict)
    """For a measure, the column that holds its publisher's flags."""
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def long(self) -> bool:
        return "variable" in self.roles and "value" in self.roles

    @property
    def used(self) -> set[int]:
        return {*self.times, *self.roles.values(), *self.measures, *self.flags.values(), *(self.depth or ())[:1]}


def parse_meanings(pairs: Iterable[str]) -> Meanings:
    """From options such as `Ch1=oxygen mg/L`."""
    meanings = tuple((name.strip(), meaning.strip()) for name, _, meaning in (pair.rpartition("=") for pair in pairs))
    for name, meaning in meanings:
        if not name or not (meaning == "ignore" or lexicon.role(meaning) or lexicon.quantity(meaning)):
            raise UserError(
                f"cannot take the column {name!r} as {meaning!r}: write HEADER=MEANING, where the meaning is "
                "time, site, ignore, or a variable or depth with its unit, such as 'oxygen mg/L'"
            )
    return meanings


def recognised(row: Sequence[str], meanings: Meanings) -> int:
    """How many of a row's cells are names that we know, or 0 if it is not a header with a time and a measurement."""
    names = [_meaning(cell, meanings) or cell[: lexicon.MAX_NAME] for cell in row[:MAX_COLUMNS] if cell]
    roles = [lexicon.role(name) for name in names]
    if "time" not in roles and not set(_DATE_PARTS) <= set(roles):
        return 0
    measures = sum(lexicon.resembles(name) is not None for name, role in zip(names, roles, strict=True) if not role)
    return measures + sum(map(bool, roles)) if measures or {"variable", "value"} <= set(roles) else 0


def _meaning(name: str, meanings: Meanings) -> str | None:
    return next((meaning for header, meaning in meanings if header.casefold() == name.strip().casefold()), None)


def plan(header: Sequence[str], units: Sequence[str], meanings: Meanings) -> Plan:
    """The result is shared between calls: do not change it."""
    if len(header) > MAX_COLUMNS:
        raise UserError(f"more than {MAX_COLUMNS} columns")
    names, below = (tuple(cell[: lexicon.MAX_NAME].strip() for cell in row) for row in (header, units[: len(header)]))
    return _plan(names, below + ("",) * (len(names) - len(below)), meanings)


@lru_cache(128)
def _plan(names: tuple[str, ...], units: tuple[str, ...], meanings: Meanings) -> Plan:
    keys = [squash(name) for name in names]
    dialect = next((each for each in (_NERRS, _NDBC, _EXO) if set(each.marks) & set(keys)), Dialect())
    made = Plan([f"{name} {unit}".strip() for name, unit in zip(names, units, strict=True)], dialect)
    found: list[tuple[int, Quantity]] = []
    for place, (name, unit) in enumerate(zip(names, units, strict=True)):
        told = _meaning(name, meanings)
        role = lexicon.role(told or name)
        if role == "month" and "hour" in made.roles and "month" in made.roles:  # MM DD hh mm
            role = "minute"
        if role == "time":
            made.times.append(place)
            made.titles[place] += f" {told}" if told else ""
        elif role:
            made.roles.setdefault(role, place)
        elif told:
            stated = unit or "".join(_BRACKETED.findall(name))
            if kind := lexicon.quantity(f"{told} {stated}") or lexicon.quantity(told):
                found.append((place, kind._replace(rank=-2, assumed=False)))
        elif kind := _quantity(dialect.meanings.get(keys[place], name), unit):
            found.append((place, kind))
    _choose(made, found)
    _drop_idle_roles(made)
    for place in made.measures:
        for key in (f"f{keys[place]}", *(keys[place] + end for end in ("qcagg", "qc", "qartod"))):
            if key in keys:
                made.flags.setdefault(place, keys.index(key))

    unused = [place for place in sorted(set(range(len(names))) - made.used) if names[place]]
    made.ignored = [names[place] for place in unused]
    seen = {kind.name for _, kind in found}
    for place in unused:
        if (
            (like := lexicon.resembles(names[place]))
            and len(keys[place]) > 1
            and like not in seen
            and not _meaning(names[place], meanings)
        ):
            made.notes.append(
                f"{made.titles[place]!r} has no unit of {like} that we know; "
                f"if that is what it holds, pass --column '{names[place]}={like} UNIT'"
            )
    if not made.times and "year" not in made.roles:
        raise UserError(f"no time column among: {_listed(names)}; name one with --column HEADER=time")
    if not made.measures and not made.long:
        advice = made.notes or ["name one with --column 'HEADER=temperature degC'"]
        raise UserError(f"no column holds a known variable among: {_listed(names)}; {advice[0]}")
    return made


def _quantity(name: str, unit: str) -> Quantity | None:
    """A name that holds a unit must not contradict the row of units."""
    if (kind := lexicon.quantity(name)) and not kind.assumed:
        return None if kind.is_in(unit) is False else kind
    return lexicon.quantity(f"{name} {unit}")


def _choose(made: Plan, found: list[tuple[int, Quantity]]) -> None:
    """One column for each variable at each depth."""
    best: dict[tuple[str, float | None], tuple[int, Quantity]] = {}
    for place, kind in sorted(found, key=lambda each: each[1].rank):
        first, chosen = best.setdefault((kind.name, kind.depth), (place, kind))
        if first != place and chosen.rank == kind.rank:
            made.notes.append(f"{kind.name} is read from {made.titles[first]!r}, not {made.titles[place]!r}")
    made.depth = best.pop(("depth", None), None)
    made.measures = {place: kind for place, kind in sorted(best.values()) if kind.name != "depth"}
    for place, kind in made.measures.items():
        unit = variables.UNITS[variables.CODES[kind.name]]
        if kind.assumed and kind.name != "ph" and made.titles[place] != kind.name:
            made.notes.append(f"{made.titles[place]!r} states no unit and is read as {unit}")
        if kind.name == "conductivity" and kind.rank == 1:
            made.notes.append(f"{made.titles[place]!r} is taken to be corrected to 25 degC already")


def _drop_idle_roles(made: Plan) -> None:
    idle = [] if made.long else ["variable", "value", "unit"]
    if not all(part in made.roles for part in _DATE_PARTS):
        idle += _DATE_PARTS
    if "hour" not in made.roles:
        idle += ["minute", "second"]
    if not any(kind.name == "wind_speed" for kind in made.measures.values()):
        idle.append("direction")
    if "site" in made.roles:
        idle.append("label")
    made.roles = {role: place for role, place in made.roles.items() if role not in idle}


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names)[:400]
