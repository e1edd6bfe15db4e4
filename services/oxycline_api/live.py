"""The present state of every site: recalled from the archive at the start, then kept up from the topics.

No consumer group is joined, so every replica of the service knows every site.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from typing import TypeVar

import structlog

from oxycline.archive.store import Archive
from oxycline.bus import topics
from oxycline.bus.base import Incoming
from oxycline.errors import BadMessage, Unavailable, UserError
from oxycline.messages import alerts, maps, nodes, observations, predictions
from oxycline.messages.predictions import Estimates
from oxycline.readings import Readings
from oxycline.service.runtime import Runtime
from oxycline.settings.root import Settings
from oxycline.times import HOUR, MINUTE, micros
from oxycline_api import history, summary
from oxycline_api.board import Board
from oxycline_api.state import SiteState
from oxycline_api.stream import Hub

log = structlog.get_logger()
T = TypeVar("T")

MAX_UNLISTED_SITES = 1_000
MAX_NODES = 5_000
ARCHIVE_LAG_S = 90
"""What was published just before we began to listen is in the archive by then."""
_SUMMARY_LIFE = 10 * MINUTE


def _decoded(batch: list[Incoming], decode: Callable[[bytes | None], T]) -> Iterator[tuple[T, bytes]]:
    for message in batch:
        with suppress(BadMessage):  # the stages dead-letter it
            yield decode(message.value), message.value or b""


class Live:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.board, self._filling, self.hub = Board(), Board(), Hub()
        self.alerts_known = False
        self.nodes: dict[str, nodes.NodeReport] = {}
        self._sites: dict[str, SiteState] = {}
        self._summaries: dict[str, tuple[Settings, int, bytes]] = {}
        self._changed: set[str] = set()
        self._gap = asyncio.Event()
        self._takers: dict[str, Callable[[list[Incoming]], Awaitable[None]]] = {
            topics.CHECKED: self._take_readings,
            topics.PREDICTIONS: self._take_predictions,
            topics.ALERTS: self._take_alerts,
            topics.ALERT_UPDATES: self._take_updates,
            maps.TOPIC: self._take_maps,
            topics.NODES: self._take_nodes,
        }
        self._pulses = {topic: runtime.health.pulse(f"api.{topic}", 600) for topic in self._takers}
        self._recalled = runtime.health.pulse("api.archive", float("inf"))

    @property
    def connected(self) -> bool:
        return all(pulse.ready for pulse in self._pulses.values()) and "transport" not in self._runtime.health.unready()

    def names(self) -> list[str]:
        return sorted(self._runtime.settings.sites.keys() | self._sites.keys())

    def knows(self, name: str) -> bool:
        return name in self._sites or name in self._runtime.settings.sites

    def site(self, name: str) -> SiteState:
        return self._sites.get(name) or SiteState()

    def detail(self, name: str) -> summary.Detail:
        runtime = self._runtime
        return summary.detail(name, self.site(name), self.board.open_at(name), runtime.settings, runtime.clock())

    async def summaries(self, names: list[str]) -> list[bytes]:
        """As JSON. Each is kept until its site changes or its headline goes stale."""
        settings, found = self._runtime.settings, []
        for name in names:
            now, kept = self._runtime.clock(), self._summaries.get(name)
            if kept is None or kept[0] is not settings or kept[1] <= now:
                made = summary.summary(name, self.site(name), self.board.open_at(name), settings, now)
                turns = micros(made.headline.stale_at) if made.headline else now
                until = turns if turns > now else now + _SUMMARY_LIFE
                kept = self._summaries[name] = settings, until, made.model_dump_json().encode()
                await asyncio.sleep(0)
            found.append(kept[2])
        return found

    def _open(self, name: str) -> SiteState:
        """The site's state, to be changed. One too many gets a state that nobody keeps."""
        listed = self._runtime.settings.sites
        if name not in self._sites and (name in listed or len(self._sites) < len(listed) + MAX_UNLISTED_SITES):
            self._sites[name] = SiteState()
        self._touch(name)
        return self.site(name)

    def _touch(self, name: str) -> None:
        if self.knows(name):
            self._summaries.pop(name, None)
            self._changed.add(name)

    async def _take_readings(self, batch: list[Incoming]) -> None:
        sites: dict[str, list[Readings]] = defaultdict(list)
        for block, raw in await asyncio.to_thread(list, _decoded(batch, observations.decode)):
            sites[block.site].append(block)
            self.hub.send("readings", block.site, raw)
        for name, blocks in sites.items():
            self._open(name).observe(blocks, self._runtime.clock())
            await asyncio.sleep(0)

    async def _take_predictions(self, batch: list[Incoming]) -> None:
        decoded: list[tuple[Estimates, bytes]] = await asyncio.to_thread(list, _decoded(batch, predictions.decode))
        for estimates, raw in decoded:
            self._open(estimates.site).expect(estimates, self._runtime.clock())
            self.hub.send("predictions", estimates.site, raw)
            await asyncio.sleep(0)

    async def _take_alerts(self, batch: list[Incoming]) -> None:
        """The topic's past fills a board out of sight, so that no alert of last year is shown or sent as new."""
        for step, raw in _decoded(batch, alerts.decode):
            updated = self._filling.add(step)
            if self._filling is self.board:
                self._touch(step.site)
                self.hub.send("alert", step.site, raw)
                self._send_update(updated)
        if not batch and self._filling is not self.board:
            self.board, self.alerts_known, self._summaries = self._filling, True, {}
            self.hub.close()  # listeners may have missed steps

    async def _take_updates(self, batch: list[Incoming]) -> None:
        for latest, _ in _decoded(batch, alerts.decode):
            self._send_update(self.board.update(latest))

    def _send_update(self, alert: alerts.Alert | None) -> None:
        if alert:
            self.hub.send("update", alert.site, alert.encode())

    async def _take_maps(self, batch: list[Incoming]) -> None:
        for drawn, _ in _decoded(batch, maps.decode):
            state = self._open(drawn.site)
            newer = state.maps is None or drawn.time >= state.maps.time
            if newer and micros(drawn.time) <= self._runtime.clock() + HOUR:
                state.maps = drawn

    async def _take_nodes(self, batch: list[Incoming]) -> None:
        for report, _ in _decoded(batch, nodes.decode):
            if report.node in self.nodes or len(self.nodes) < MAX_NODES:
                self.nodes[report.node] = report

    async def _follow(self, topic: str) -> None:
        pulse, whole = self._pulses[topic], topic in (topics.ALERTS, topics.NODES)
        while True:
            if topic == topics.ALERTS:
                self._filling = Board()
            try:
                async with aclosing(self._runtime.bus.follow(topic, from_start=whole)) as batches:
                    async for batch in batches:
                        await self._takers[topic](batch)
                        if not pulse.ready and not whole:
                            self._gap.set()
                        pulse.beat(ready=topic != topics.ALERTS or self._filling is self.board)
            except Unavailable as error:
                log.warning("the API cannot follow a topic", topic=topic, reason=str(error))
                pulse.beat(ready=False)
                await asyncio.sleep(2)

    async def _recall(self) -> bool:
        archive, whole = Archive.of(self._runtime.settings), True
        for name in await asyncio.to_thread(history.sites, archive):
            try:
                blocks, issues = await asyncio.to_thread(history.last_known, archive, name, self._runtime.clock())
            except (Unavailable, UserError) as error:
                log.warning("a site's past cannot be read", site=name, reason=str(error))
                whole = False
                continue
            self._open(name).recall(blocks, issues, self._runtime.clock())
        return whole

    async def _keep_recalling(self) -> None:
        """Once after each gap in the listening, and again when the archive has caught up with that gap."""
        owed = 0
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._gap.wait(), ARCHIVE_LAG_S if owed else None)
                while not all(pulse.ready for pulse in self._pulses.values()):
                    await asyncio.sleep(0.05)
                self._gap.clear()
                owed = 2
            try:
                owed -= await self._recall()
            except Unavailable as error:
                log.warning("the archive cannot be read", reason=str(error))
            self._recalled.beat()  # alerts and live readings are worth serving without it

    async def _announce(self) -> None:
        while True:
            await asyncio.sleep(1)
            changed, self._changed = self._changed, set()
            names = [name for name in changed if self.hub.wanted("site", name)]
            for name, text in zip(names, await self.summaries(names), strict=True):
                self.hub.send("site", name, text)

    async def run(self) -> None:
        jobs = [*(self._follow(topic) for topic in self._takers), self._keep_recalling(), self._announce()]
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
            await self._runtime.stop.wait()
            self.hub.close()
            for task in tasks:
                task.cancel()
