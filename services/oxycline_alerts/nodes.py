"""Edge nodes judge their own water. The centre relays each step of their alerts once, and notices their silence."""

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from oxycline.bus import topics
from oxycline.bus.base import Incoming, Outgoing
from oxycline.messages import alerts, nodes
from oxycline.messages.alerts import Alert
from oxycline.messages.nodes import NodeReport
from oxycline.service.runtime import Runtime
from oxycline.site_events import SiteEvents
from oxycline.times import micros, to_datetime
from oxycline_alerts.announcer import Announcer
from oxycline_alerts.memory import Memory
from oxycline_alerts.silence import Silences

STEPS_REMEMBERED = 2 * nodes.MAX_ALERTS_AT_ONCE
"""A node sends a batch again if the link broke before the answer came, which may be days later."""


@dataclass
class _Heard:
    """Under a site's name, its relayed alerts; under a node's, when it last reported for each site."""

    format: Literal[1] = 1
    steps: list[str] = field(default_factory=list)
    open: dict[str, Alert] = field(default_factory=dict)
    sites: dict[str, Memory] = field(default_factory=dict)

    def take(self, step: Alert) -> Iterator[Alert]:
        if (mark := f"{step.id}/{step.state}/{micros(step.time)}") not in self.steps:
            self.steps = [*self.steps, mark][-STEPS_REMEMBERED:]
            self.open[step.id] = step
            if step.state == "cleared":
                del self.open[step.id]
            yield step


_HEARD = TypeAdapter(_Heard)


class NodeStage:
    name = "alerts-nodes"
    reads = (topics.FORWARDED_ALERTS, topics.NODES)
    writes = (topics.ALERTS,)
    tick_s = 2.0

    def __init__(self, runtime: Runtime, events: SiteEvents) -> None:
        self._runtime, self._events = runtime, events

    def decode(self, message: Incoming) -> tuple[Alert | NodeReport, int]:
        return (nodes if message.topic == topics.NODES else alerts).decode(message.value), message.timestamp

    def process(
        self, batch: Mapping[str, list[tuple[Alert | NodeReport, int]]], state: MutableMapping[str, bytes]
    ) -> list[Outgoing]:
        steps: list[Alert] = []
        for key, items in batch.items():
            heard = _HEARD.validate_json(state.get(key, b"{}"))
            for item, received in items:
                if isinstance(item, Alert):
                    # Delivery then knows an alarm that an outage held up for what it is: late, and perhaps over.
                    steps += heard.take(item.model_copy(update={"issued": to_datetime(received)}))
                    continue
                for site in item.sites:
                    say = self._announcer(site)
                    Silences(say, heard.sites.setdefault(site, Memory())).hear_source(item.node, [received], received)
                    steps += say.steps
            state[key] = _HEARD.dump_json(heard)
        return [alerts.outgoing(step) for step in steps]

    def tick(self, reached: int, state: MutableMapping[str, bytes]) -> list[Outgoing]:
        steps: list[Alert] = []
        for key, value in list(state.items()):
            heard = _HEARD.validate_json(value)
            # The node acknowledges too, but its link may be down, and reminders must stop all the same.
            for alert in list(heard.open.values()):
                (say := self._announcer(alert.site)).acknowledge(alert)
                steps += [fresh for step in say.steps for fresh in heard.take(step)]
            for site, memory in heard.sites.items():
                Silences(say := self._announcer(site), memory).check_sources(reached)
                steps += say.steps
            state[key] = _HEARD.dump_json(heard)
        return [alerts.outgoing(step) for step in steps]

    def _announcer(self, site: str) -> Announcer:
        return Announcer(site, self._runtime.settings.site(site), self._events.of(site), self._runtime.clock())
