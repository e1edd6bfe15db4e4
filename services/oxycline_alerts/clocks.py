"""Loggers whose clocks have fallen behind, as after a change of battery or the end of summer time."""

from dataclasses import dataclass

from oxycline.times import HOUR, SECOND
from oxycline_alerts.liveness import CLOCK_ERROR

_SHORTEST_WAIT = 30 * SECOND
_LONGEST_WAIT = 3 * HOUR
"""Each week's download from a logger keeps pace too, but is history."""


@dataclass(slots=True)
class SlowClock:
    """Old readings that keep pace with the wall clock are not history: a backfill goes far faster."""

    stamp: int
    arrived: int
    error: int = 0

    def see(self, newest: int, received: int) -> int:
        """From an upload whose newest reading looks old: what to add to its times."""
        waited = received - self.arrived
        if self.error and self.stamp <= newest <= received - self.error + CLOCK_ERROR:
            self.stamp, self.arrived = newest, received
        elif self.error or waited >= _SHORTEST_WAIT:
            paced = _SHORTEST_WAIT <= waited <= _LONGEST_WAIT and abs(newest - self.stamp - waited) <= waited / 4
            self.stamp, self.arrived, self.error = newest, received, received - newest if paced else 0
        return self.error
