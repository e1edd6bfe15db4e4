"""Who has been told what about a site's alerts, and what is owed to whom. It sends nothing itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from oxycline import site_events
from oxycline.messages.alerts import Alert
from oxycline.messages.site_events import SiteEvent
from oxycline.settings.alerts import Alerts
from oxycline.times import DAY, HOUR, MINUTE, SECOND, micros
from oxycline_alerts.channels import Channel, Notice

_LATE = 90 * MINUTE
_CURRENT = 15 * MINUTE
_REST_OF_UPLOAD = 30 * SECOND
_UNREACHABLE = 2 * MINUTE
"""If no first contact could be reached for this long, there is nobody to wait for."""
_GIVE_UP = 3 * DAY
_KEPT = HOUR
"""How long a finished case is remembered, to know its steps if they come again."""


@dataclass
class Case:
    steps: list[Alert]
    latest: Alert
    """With the newest value."""
    changed: int
    """When its last step came."""
    unanswered_since: int
    told: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By channel: how many steps it has had, and when it last had anything."""
    muted: bool = False
    confirmed: bool = False
    """Whether it is known to have been about the present, not only about the past."""

    @property
    def closed(self) -> bool:
        return self.steps[-1].state == "cleared"

    @property
    def sounding(self) -> bool:
        return self.steps[-1].state in ("raised", "worsened")

    @property
    def late(self) -> bool:
        first = self.steps[0]
        return not self.confirmed and (first.backfilled or micros(first.issued) - micros(first.time) > _LATE)


class Owed(NamedTuple):
    channel: Channel
    notice: Notice
    steps: int
    """How many steps the channel will have had."""


@dataclass
class Ledger:
    format: Literal[1] = 1
    cases: dict[str, Case] = field(default_factory=dict)

    def record(self, alert: Alert, now: int) -> None:
        if (case := self.cases.get(alert.id)) is None:
            if alert.state != "cleared":
                self.cases[alert.id] = Case([alert], alert, now, now)
        elif not case.closed and all((step.state, step.time) != (alert.state, alert.time) for step in case.steps):
            if not case.sounding:
                case.unanswered_since = now
            case.steps.append(alert)
            case.changed = now
            if case.sounding:
                case.latest = alert

    def update(self, alert: Alert) -> None:
        if (case := self.cases.get(alert.id)) and alert.time > case.latest.time:
            case.latest = alert

    def delivered(self, owed: Owed, now: int) -> None:
        if case := self.cases.get(owed.notice.alert.id):
            case.told[owed.channel.key] = owed.steps, now

    def plan(self, channels: Sequence[Channel], settings: Alerts, events: Sequence[SiteEvent], now: int) -> list[Owed]:
        """The next notice of each case for each channel, the most urgent first. Finished cases are dropped."""
        owed: list[Owed] = []
        for case in self.cases.values():
            self._mute(case, events, now)
        for key, case in list(self.cases.items()):
            mine = list(self._owed(case, channels, settings, now))
            if case.closed and now - case.changed > (_GIVE_UP if mine else _KEPT):
                del self.cases[key]
            else:
                owed += mine
        owed.sort(key=lambda each: (each.notice.reason == "reminder", each.notice.alert.kind != "oxygen-low"))
        return [each._replace(notice=replace(each.notice, sounding=self._sounding(each.channel))) for each in owed]

    def _sounding(self, channel: Channel) -> int:
        loud = (case.latest for case in self.cases.values() if case.sounding and not case.muted)
        return sum(channel.hears_of(alert.site, alert.kind) for alert in loud)

    def _mute(self, case: Case, events: Sequence[SiteEvent], now: int) -> None:
        if case.closed:
            return
        alert = case.steps[0]
        muted = any(
            event.kind == "silence" and site_events.covers(event, now) and site_events.addresses(event, alert)
            for event in events
        )
        # A forecast of low oxygen is no news where it is low already.
        muted |= alert.kind == "oxygen-low-forecast" and any(
            other.latest.kind == "oxygen-low" and other.latest.depth_m == alert.depth_m and not other.closed
            for other in self.cases.values()
        )
        if case.muted and not muted:
            case.unanswered_since = now
        case.muted = muted

    def _owed(self, case: Case, channels: Sequence[Channel], settings: Alerts, now: int) -> Iterator[Owed]:
        first, count = case.steps[0], len(case.steps)
        # The next block of the same upload may show that a late alarm is long over.
        if not case.closed:
            case.confirmed |= now - micros(case.latest.time) <= _CURRENT or now - case.changed >= _REST_OF_UPLOAD
        if case.late and (first.backfilled or not case.closed):
            return
        paces = settings.repeat_minutes, settings.escalate_minutes
        repeat, escalate = paces if first.severity == "critical" else (settings.warning_minutes,) * 2
        mine = [channel for channel in channels if channel.hears_of(first.site, first.kind)]
        has_first_line = any(not channel.contact.escalation for channel in mine)
        current = case.latest.model_copy(update={"state": case.steps[-1].state})
        for channel in mine:
            had, when = case.told.get(channel.key, (0, 0))
            if channel.digest in first.paged or (case.muted and (case.sounding or not had)):
                continue
            if not had and channel.contact.escalation and has_first_line:
                wait = escalate * MINUTE if case.told or first.paged else min(escalate * MINUTE, _UNREACHABLE)
                if case.sounding and now - case.unanswered_since >= wait:
                    yield Owed(channel, Notice(current, "escalation"), count)
            elif not had and case.late:
                yield Owed(channel, Notice(case.steps[-1]), count)
            elif had < count:
                # While it sounds, the newest value says more than the steps that led there.
                fresh = current if had else current.model_copy(update={"state": "raised"})
                yield Owed(
                    channel, Notice(fresh if case.sounding else case.steps[had]), count if case.sounding else had + 1
                )
            elif case.sounding and now - when >= repeat * MINUTE:
                yield Owed(channel, Notice(current, "reminder"), count)


LEDGER = TypeAdapter(Ledger)
