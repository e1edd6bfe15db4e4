"""All that the watch over a site must remember."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from oxycline_alerts.clocks import SlowClock
from oxycline_alerts.liveness import Liveness
from oxycline_alerts.measured import Water
from oxycline_alerts.track import Track


@dataclass
class Memory:
    format: Literal[1] = 1
    tracks: list[Track] = field(default_factory=list)
    sources: dict[str, Liveness] = field(default_factory=dict)
    clocks: dict[str, SlowClock] = field(default_factory=dict)
    water: Water = field(default_factory=dict)


MEMORY = TypeAdapter(Memory)
