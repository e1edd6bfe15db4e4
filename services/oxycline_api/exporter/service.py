"""The stage that keeps each site's latest state, and the service that shows it to Prometheus."""

from collections.abc import AsyncIterator, Mapping, MutableMapping, Sequence
from contextlib import asynccontextmanager

from prometheus_client import REGISTRY

from oxycline.bus import topics
from oxycline.bus.base import Incoming, Outgoing, Subscription
from oxycline.bus.runner import run_stage
from oxycline.bus.stage import _Entry
from oxycline.messages import observations, predictions
from oxycline.messages.predictions import Estimates
from oxycline.readings import Readings
from oxycline.service.host import Service
from oxycline.service.runtime import Runtime
from oxycline_api.exporter.latest import Latest
from oxycline_api.exporter.metrics import WaterCollector


class Exporter:
    name = "exporter"
    reads = (topics.CHECKED, topics.PREDICTIONS)
    writes = ()

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._subscription: Subscription | None = None

    def decode(self, message: Incoming) -> Readings | Estimates:
        return (observations if message.topic == topics.CHECKED else predictions).decode(message.value)

    def process(
        self, batch: Mapping[str, list[Readings | Estimates]], state: MutableMapping[str, bytes]
    ) -> list[Outgoing]:
        for site in batch.keys() & self._runtime.settings.sites.keys():
            latest = Latest.model_validate_json(state.get(site, b"{}"))
            for item in batch[site]:
                if isinstance(item, Readings):
                    latest.observe(item)
                else:
                    latest.expect(item)
            state[site] = latest.model_dump_json().encode()
        return []

    def _latest(self, site: str) -> Latest | None:
        stored = _Entry.load(self._subscription.state.get(site)).value if self._subscription else None
        return Latest.model_validate_json(stored) if stored else None

    @asynccontextmanager
    async def _subscribe(self, group: str, reads: Sequence[str]) -> AsyncIterator[Subscription]:
        # The last state stays on show through an outage of the transport; its timestamps say how old it is.
        async with self._runtime.bus.subscribe(group, reads) as self._subscription:
            yield self._subscription

    async def run(self) -> None:
        collector = WaterCollector(self._runtime, self._latest)
        REGISTRY.register(collector)
        try:
            await run_stage(self._runtime, self, self._subscribe)
        finally:
            REGISTRY.unregister(collector)


def service(runtime: Runtime) -> Service:
    return Service(Exporter(runtime).run)
