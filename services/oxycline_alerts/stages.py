"""The two watching stages. They share nothing, so that no model or backlog of predictions delays a measured alarm."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, MutableMapping, Sequence
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

import structlog

from oxycline.bus import topics
from oxycline.bus.base import Incoming, Outgoing
from oxycline.messages import alerts, observations, predictions
from oxycline.messages.predictions import Estimates
from oxycline.readings import Readings
from oxycline.service.runtime import Runtime
from oxycline.site_events import SiteEvents
from oxycline.times import DAY, HOUR, micros, to_datetime
from oxycline_alerts import metrics
from oxycline_alerts.memory import MEMORY, Memory
from oxycline_alerts.watch import Watch

log = structlog.get_logger()
B = TypeVar("B", Readings, Estimates)

_WORTH_SKIPPING = 2**16
"""Bytes. A smaller block is quick to read, and may be live readings from a logger with the wrong date."""
_FIRST_DATE = re.compile(rb'"time"\s*:\s*\[\s*"(\d{4}-\d\d-\d\d)')


@lru_cache(8)
def _dates(first: int, last: int) -> list[bytes]:
    return [to_datetime(day * DAY).date().isoformat().encode() for day in range(first, last + 1)]


def is_history(value: bytes | None, oldest: int, now: int) -> bool:
    """Whether a block starts before `oldest` and names no date from then until now. Far quicker than parsing it."""
    # A day to either side allows for any zone.
    recent = _dates(oldest // DAY - 1, now // DAY + 1)
    if value is None or not (first := _FIRST_DATE.search(value)) or first[1] >= recent[0]:
        return False
    months = [month for month in {date[:8] for date in recent} if month in value]
    return not any(date in value for date in recent if date[:8] in months)


class Arrival(NamedTuple, Generic[B]):
    block: B
    received: int
    oldest: int


class _Watching(ABC, Generic[B]):
    name: str
    tick_s = 2.0
    writes: Sequence[str] = (topics.ALERTS, topics.ALERT_UPDATES)

    def __init__(self, runtime: Runtime, events: SiteEvents) -> None:
        self._runtime, self._events = runtime, events
        self.reached: int = runtime.clock()
        """Everything written before this time has been judged."""

    @abstractmethod
    def _parse(self, value: bytes | None) -> B: ...

    @abstractmethod
    def _take(self, watch: Watch, arrival: Arrival[B]) -> list[Outgoing]: ...

    def decode(self, message: Incoming) -> Arrival[B] | None:
        late = round(self._runtime.settings.alerts.late_hours * HOUR)
        oldest = max(message.timestamp, self._runtime.clock()) - late
        if len(message.value or b"") > _WORTH_SKIPPING and is_history(message.value, oldest, oldest + late):
            metrics.SKIPPED.inc()
            return None
        return Arrival(self._parse(message.value), message.timestamp, oldest)

    def process(
        self, batch: Mapping[str, list[Arrival[B] | None]], state: MutableMapping[str, bytes]
    ) -> list[Outgoing]:
        outputs = []
        for key, arrivals in batch.items():
            if fresh := [arrival for arrival in arrivals if arrival]:
                watch = self._watch(key, state)
                for arrival in fresh:
                    outputs += self._take(watch, arrival)
                outputs += self._finish(watch, state)
        return outputs

    def tick(self, reached: int, state: MutableMapping[str, bytes]) -> list[Outgoing]:
        outputs = []
        for key in list(state):
            try:
                watch = self._watch(key, state)
                watch.tick(reached)
                outputs += self._finish(watch, state)
            except Exception:  # one site's fault must not end the watch over the others
                log.exception("the watch failed", site=key)
                reached = self.reached
        self.reached = reached
        return outputs

    def _watch(self, name: str, state: Mapping[str, bytes]) -> Watch:
        now, settings = self._runtime.clock(), self._runtime.settings
        memory = MEMORY.validate_json(state[name]) if name in state else Memory()
        events = [event for event in self._events.of(name) if micros(event.end or event.created) > now - 8 * DAY]
        return Watch(name, settings.site(name), events, memory, now)

    def _finish(self, watch: Watch, state: MutableMapping[str, bytes]) -> list[Outgoing]:
        updates = [Outgoing(topics.ALERT_UPDATES, watch.name, update.encode()) for update in watch.updates()]
        if watch.name in state or watch.memory != Memory():
            state[watch.name] = MEMORY.dump_json(watch.memory)
        raised = {alert.id for alert in watch.alerts if alert.state == "raised" and alert.backfilled}
        history = raised & {alert.id for alert in watch.alerts if alert.state == "cleared"}
        news = [alert for alert in watch.alerts if alert.id not in history]
        for alert in news:
            metrics.STEPS.labels(alert.kind, alert.state).inc()
            log.warning("alert", id=alert.id, state=alert.state, text=alert.text)
        return [alerts.outgoing(alert) for alert in news] + updates


class MeasuredStage(_Watching[Readings]):
    name = "alerts"
    reads = (topics.OBSERVATIONS, topics.ALERT_STRAYS)

    def _parse(self, value: bytes | None) -> Readings:
        return observations.decode(value)

    def _take(self, watch: Watch, arrival: Arrival[Readings]) -> list[Outgoing]:
        block = arrival.block
        if block.source.startswith(self._runtime.settings.alerts.modelled_sources):
            return []
        # The feature service also mends a missing key, but an alarm may not depend on it.
        if block.site != watch.name:
            return observations.outgoing(topics.ALERT_STRAYS, block)
        watch.readings(block, arrival.received, arrival.oldest)
        return []


class PredictedStage(_Watching[Estimates]):
    name = "alerts-predicted"
    reads = (topics.PREDICTIONS,)

    def _parse(self, value: bytes | None) -> Estimates:
        return predictions.decode(value)

    def _take(self, watch: Watch, arrival: Arrival[Estimates]) -> list[Outgoing]:
        if arrival.block.site == watch.name and not arrival.block.node:
            watch.predictions(arrival.block, arrival.received, arrival.oldest)
        return []
