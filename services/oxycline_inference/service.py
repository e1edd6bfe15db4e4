"""Run an inference stage for each task."""

import asyncio

from oxycline import tasks
from oxycline.bus.runner import run_stage
from oxycline.service.host import Service
from oxycline.service.runtime import Runtime
from oxycline_inference.models import Models
from oxycline_inference.stage import InferenceStage


def service(runtime: Runtime) -> Service:
    served = [tasks.get(name) for name in runtime.settings.inference.tasks or tasks.TASKS]
    stages = [InferenceStage(runtime, task, Models(runtime, task)) for task in served]

    async def run() -> None:
        async with asyncio.TaskGroup() as group:
            for stage in stages:
                group.create_task(run_stage(runtime, stage))

    return Service(run)
