"""A bare aiokafka hop: from one topic to the next, or with `http` from a POST to the first."""

import asyncio
import sys

import uvicorn
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from fastapi import FastAPI, Request

from benchmarks.peers import BROKER, PREFIX


async def main(source: str, target: str, port: str = "") -> None:
    async with AIOKafkaProducer(bootstrap_servers=BROKER, acks="all") as producer:
        if source == "http":
            app = FastAPI()

            @app.post("/v1/sites/{site}/readings")
            async def receive(site: str, request: Request) -> None:
                await producer.send_and_wait(PREFIX + target, await request.body(), site.encode())

            await uvicorn.Server(uvicorn.Config(app, port=int(port), log_level="warning")).serve()
            return
        options = {"bootstrap_servers": BROKER, "group_id": PREFIX + source, "auto_offset_reset": "earliest"}
        async with AIOKafkaConsumer(PREFIX + source, **options) as consumer:
            async for message in consumer:
                await producer.send(PREFIX + target, message.value, message.key)


asyncio.run(main(*sys.argv[2:]))
