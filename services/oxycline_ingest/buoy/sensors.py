"""Tie what a reader finds to the site whose settings asked for it."""

from dataclasses import replace

from oxycline.errors import UserError
from oxycline.readers.base import Hints, Parsed
from oxycline.settings.sites import Site
from oxycline.settings.sources import Sensor


def hints_for(name: str, site: Site, sensor: Sensor, default_source: str) -> Hints:
    return Hints(
        site=name,
        source=sensor.source or default_source,
        timezone=site.timezone,
        latitude=site.latitude,
        longitude=site.longitude,
        depth=sensor.depth,
        levels=site.depths,
    )


def claim(parsed: Parsed, site: str) -> Parsed:
    """A source feeds its own site only, whatever the provider calls the station. Stations are never mixed."""
    stations = sorted({block.site for block in parsed.blocks})
    if len(stations) > 1 and site not in stations:
        raise UserError(f"it holds several stations ({', '.join(stations[:5])}) and none is {site!r}; select one")
    if len(stations) > 1:
        parsed.notes.append(f"left out the rows of stations other than {site!r}")
    parsed.blocks = [replace(block, site=site) for block in parsed.blocks if len(stations) == 1 or block.site == site]
    return parsed


def newest(parsed: Parsed, now: int, default: int) -> int:
    """The latest reading's time. One from the future does not count, or a cursor would skip all that follow it."""
    stamps = [block.rows["time"] for block in parsed.blocks]
    return max((int(time[time <= now].max(initial=default)) for time in stamps), default=default)


def since(parsed: Parsed, start: int) -> Parsed:
    parsed.blocks = [replace(block, rows=block.rows[block.rows["time"] >= start]) for block in parsed.blocks]
    return parsed
