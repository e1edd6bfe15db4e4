"""Run the watching stages, delivery and the heartbeat, and serve site events."""

import asyncio
from functools import partial

import structlog

from oxycline.bus.runner import run_stage
from oxycline.service import event_routes
from oxycline.service.host import Service
from oxycline.service.runtime import Runtime
from oxycline.service.steadfast import steadfast
from oxycline.site_events import SiteEvents
from oxycline_alerts.delivery import DeliveryStage
from oxycline_alerts.heartbeat import Heartbeat
from oxycline_alerts.nodes import NodeStage
from oxycline_alerts.stages import MeasuredStage, PredictedStage

log = structlog.get_logger()


def service(runtime: Runtime) -> Service:
    events = SiteEvents()
    runtime.health.pulse(MeasuredStage.name)  # not ready until the stage says so

    async def run() -> None:
        if not runtime.settings.alerts.contacts:
            log.warning("alerts.contacts is empty, so alerts will wake nobody")
        async with asyncio.TaskGroup() as group:
            group.create_task(events.follow(runtime))
            # Otherwise a restart would raise the alarm for every probe that is out of the water.
            await events.settled(runtime)
            measured, predicted = MeasuredStage(runtime, events), PredictedStage(runtime, events)
            delivery = DeliveryStage(runtime, events, asyncio.get_running_loop())
            group.create_task(run_stage(runtime, measured))
            group.create_task(run_stage(runtime, delivery))
            for stage in (predicted, NodeStage(runtime, events)):
                group.create_task(steadfast(runtime, partial(run_stage, runtime, stage)))
            group.create_task(Heartbeat(runtime, measured, delivery).run())

    return Service(run, event_routes.router(runtime, events))
