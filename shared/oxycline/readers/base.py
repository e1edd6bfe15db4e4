"""What goes into a reader, and what comes out."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from oxycline.errors import UserError
from oxycline.readings import Readings
from oxycline.settings.cameras import Crop

DEFAULT_SITE = "site"
MAX_PROBLEMS = 100_000
"""A table with more is refused: listing them would take far more memory than the file."""

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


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
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    """Settles numbers such as 1,234."""
    columns: tuple[tuple[str, str], ...] = ()
    """Pairs of a header and what it means, such as `oxygen mg/L`, `time` or `ignore`. These win over the lexicon."""
    crop: Crop = field(default_factory=Crop)


class NoTable(UserError):
    """Pass over this sheet or member, if the file has another that holds readings."""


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
    replaced: int = 0
    """Readings that a later row of the same table contradicts."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def extend(self, other: "Parsed") -> None:
        self.blocks += other.blocks
        self.problems += other.problems
        self.replaced += other.replaced
        self.ignored = list(dict.fromkeys(self.ignored + other.ignored))
        self.notes = list(dict.fromkeys(self.notes + other.notes))
