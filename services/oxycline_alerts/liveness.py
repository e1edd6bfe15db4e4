"""When a source or a sensor has been quiet for too long, judged by its own habits."""

from dataclasses import dataclass, field
from statistics import median_low

from oxycline.messages.alerts import Alert
from oxycline.times import MINUTE, SECOND

CLOCK_ERROR = MINUTE
"""A reading further ahead of its arrival than this is from a clock that may yet be set back."""
_ONE_UPLOAD = 30 * SECOND
_GAPS_KEPT = 5
_GAPS_MISSED = 2.5


@dataclass(slots=True)
class Liveness:
    newest: int = 0
    """The time of its newest reading."""
    heard: int = 0
    """When that arrived."""
    upload: int = 0
    gaps: list[int] = field(default_factory=list)
    alert: Alert | None = None

    def hear(self, newest: int, step: int, received: int) -> bool:
        """`step` is the time between its last two readings. False if there is no news, as from a stopped clock."""
        if newest == self.newest or newest < self.newest <= received + CLOCK_ERROR:
            return False
        if received - self.upload > _ONE_UPLOAD:
            if self.upload:
                self.gaps = [*self.gaps, max(received - self.upload, step)][-_GAPS_KEPT:]
            self.upload = received
        self.newest, self.heard = newest, max(received, self.heard)
        return True

    def patience(self, least: int) -> int | None:
        """None until it has sent twice: a file that was sent once is not a feed."""
        return max(least, round(_GAPS_MISSED * median_low(self.gaps))) if self.gaps else None

    def gone(self, now: int, after: int) -> bool:
        """Whether it has been overdue for so long."""
        return now - self.heard > after + (self.patience(0) or 0)
