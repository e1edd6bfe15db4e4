"""The steps that every alert goes through, whatever raised it."""

import hashlib
from collections.abc import Sequence
from typing import Any

from oxycline import site_events
from oxycline.messages.alerts import Alert, AlertKind, AlertState
from oxycline.messages.site_events import SiteEvent
from oxycline.settings.sites import Site
from oxycline.times import micros, to_datetime
from oxycline_alerts import wording

_CRITICAL = ("oxygen-low", "oxygen-low-forecast", "heat", "irrigation", "source-silent", "sensor-silent")


class Announcer:
    """One site at one moment. Made afresh for each piece of work, so that its settings and events are the latest."""

    def __init__(self, name: str, site: Site, events: Sequence[SiteEvent], now: int) -> None:
        self.name, self.site, self.events, self.now = name, site, events, now
        self.steps: list[Alert] = []

    def opening(self, kind: AlertKind, time: int, source: str, level: float | None, rule: str) -> dict[str, Any]:
        """The fields that a new alert starts with."""
        # The id comes from the data alone, so that work done again after a crash raises the same alert.
        digest = hashlib.blake2s(repr((self.name, kind, source, level, rule, time)).encode(), digest_size=6)
        return {
            "id": digest.hexdigest(),
            "site": self.name,
            "kind": kind,
            "severity": "critical" if kind in _CRITICAL else "warning",
            "time": to_datetime(time),
            "since": to_datetime(time),
            "issued": to_datetime(self.now),
            "source": source,
            "depth_m": level,
        }

    def add(self, step: Alert) -> Alert:
        self.steps.append(step)
        return step

    def clear(self, alert: Alert | None, reason: str) -> None:
        if alert:
            self._follow(alert, "cleared", self.now, reason)

    def acknowledge(self, alert: Alert | None) -> Alert | None:
        """The alert as it stands once any acknowledgement is taken in."""
        if alert is None or alert.state == "acknowledged":
            return alert
        for event in self.events:
            if event.kind != "acknowledge" or not site_events.addresses(event, alert):
                continue
            # Nobody can answer an alarm before it sounds, unless the clocks differ: its id proves that they saw it.
            if event.created >= alert.issued or (event.alert_id and alert.state == "raised"):
                reason = f"Acknowledged{f' by {event.by}' if event.by else ''}. {event.note}".strip()
                return self._follow(alert, "acknowledged", micros(event.created), reason)
        return alert

    def _follow(self, alert: Alert, state: AlertState, time: int, reason: str) -> Alert:
        text = f"{wording.heading(alert.kind, alert.site, alert.source, alert.depth_m)}. {reason}"
        changes = {"state": state, "time": to_datetime(time), "issued": to_datetime(self.now), "text": text}
        return self.add(alert.model_copy(update=changes))


def unanswered(alert: Alert | None) -> bool:
    return alert is not None and alert.state != "acknowledged"
