"""A heartbeat that goes out only while an alarm could, and word to the contacts when it cannot."""

import asyncio
import uuid

import structlog

from oxycline.bus import topics
from oxycline.bus.base import Outgoing
from oxycline.errors import Unavailable
from oxycline.messages.alerts import Alert, AlertKind, AlertState
from oxycline.service.runtime import Runtime
from oxycline.times import MINUTE, SECOND, to_datetime
from oxycline_alerts import metrics
from oxycline_alerts.channels import Notice, Undelivered, call, channels
from oxycline_alerts.delivery import DeliveryStage, attempt
from oxycline_alerts.stages import MeasuredStage

log = structlog.get_logger()

BEHIND = 5 * MINUTE
"""How long readings may wait unjudged, an alarm undelivered, or the transport be down, before it counts."""


def own_alert(kind: AlertKind, site: str, text: str, now: int) -> Alert:
    """One that goes straight to the contacts, by no topic."""
    moment = to_datetime(now)
    times = {"time": moment, "since": moment, "issued": moment}
    fields = {"id": uuid.uuid4().hex[:12], "site": site, "kind": kind, "state": "raised", "severity": "critical"}
    return Alert.model_validate(fields | times | {"text": text})


class Heartbeat:
    def __init__(self, runtime: Runtime, watching: MeasuredStage, delivery: DeliveryStage) -> None:
        self._runtime, self._watching, self._delivery = runtime, watching, delivery
        self._down: Alert | None = None
        self._told: dict[str, int] = {}

    async def run(self) -> None:
        runtime = self._runtime
        down_since = None
        while not runtime.stopping:
            settings = runtime.settings.alerts
            if settings.heartbeat_url or settings.contacts:
                writable = await self._writable()
                down_since = (down_since or runtime.clock()) if not writable else self._blind_since()
                await self._beat(self._fault() if writable else "the transport takes no messages")
                await self._tell(down_since)
            await runtime.sleep(settings.heartbeat_s)

    async def _writable(self) -> bool:
        # A full disk still answers a ping.
        try:
            async with asyncio.timeout(60):
                await self._runtime.bus.send([Outgoing(topics.HEARTBEATS, "alerts", b'{"schema_version":1}')])
        except (Unavailable, TimeoutError):
            return False
        return True

    def _blind_since(self) -> int | None:
        """The transport works, but for too long no reading has been judged or no alarm sent."""
        reached = min(self._watching.reached, self._delivery.reached)
        return reached if self._runtime.clock() - reached > BEHIND else None

    def _fault(self) -> str | None:
        unready = self._runtime.health.unready()
        for stage in (self._watching, self._delivery):
            if stage.name in unready or self._runtime.clock() - stage.reached > BEHIND:
                return f"{stage.name} is not keeping up"
        return "an alarm has reached nobody" if self._delivery.stuck_for > BEHIND else None

    async def _beat(self, fault: str | None) -> None:
        settings = self._runtime.settings.alerts
        if settings.heartbeat_url is None:
            return
        outcome = "withheld" if fault else "sent"
        try:
            if not fault:
                async with asyncio.timeout(settings.timeout_s):
                    await call(settings.heartbeat_url.get_secret_value())
        except (Undelivered, TimeoutError) as error:
            outcome, fault = "failed", str(error) or "no answer"
        if fault:
            log.warning(f"heartbeat {outcome}", reason=fault)
        metrics.HEARTBEATS.labels(outcome).inc()

    async def _tell(self, down_since: int | None) -> None:
        """An acknowledgement could not travel now, so everyone is told, and reminded until it is over."""
        now, settings = self._runtime.clock(), self._runtime.settings.alerts
        everyone = [
            each for each in channels(settings.contacts) if "system-down" in (each.contact.kinds or ("system-down",))
        ]
        state: AlertState = "raised"
        if down_since and now - down_since >= BEHIND:
            text = "Oxycline cannot store or judge readings, so no water is being watched. Check the oxygen by hand."
            self._down = self._down or own_alert("system-down", "all sites", text, down_since)
            pause = settings.repeat_minutes * 60 * SECOND
            due = [channel for channel in everyone if now - self._told.get(channel.key, 0) >= pause]
        elif self._down and not down_since:
            state, text = "cleared", "Oxycline is watching the water again."
            due = [channel for channel in everyone if channel.key in self._told]
        else:
            return
        alert = self._down.model_copy(update={"state": state, "text": text, "issued": to_datetime(now)})
        notice = Notice(alert, sounding=int(state == "raised"))
        results = await asyncio.gather(*(attempt(channel, notice, settings.timeout_s) for channel in due))
        reached = [channel.key for channel, delivered in zip(due, results, strict=True) if delivered]
        if state == "raised":
            self._told |= dict.fromkeys(reached, now)
        else:
            self._told = {channel.key: 0 for channel in due if channel.key not in reached}
            self._down = self._down if self._told else None
