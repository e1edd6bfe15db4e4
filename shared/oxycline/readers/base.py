"""What goes into a reader, and what comes out."""

from dataclasses import dataclass, field
from typing import NamedTuple
from zoneinfo import ZoneInfo

from oxycline.readings import Readings

DEFAULT_SITE = "site"


@dataclass(frozen=True)
class Hints:
    """What a file does not state. What it does state wins."""

    site: str | None = None
    source: str = "file"
    timezone: ZoneInfo | None = None
    latitude: float | None = None
    longitude: float | None = None
    depth: float | None = None
    levels: tuple[float, ...] = ()
    """The site's nominal depths, if known."""


class Problem(NamedTuple):
    line: int
    reason: str


@dataclass
class Parsed:
    blocks: list[Readings] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """Rows or cells left out. The rest are in `blocks`."""
    ignored: list[str] = field(default_factory=list)
    """Columns that name nothing we know."""
    notes: list[str] = field(default_factory=list)
    """Choices made on the user's behalf."""
