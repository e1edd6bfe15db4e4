"""A bare Faust agent that updates a RocksDB table for each record."""

import asyncio

import faust

from benchmarks.peers import BROKER, FOLDER, PREFIX


async def main() -> None:
    app = faust.App(
        PREFIX + "features",
        loop=asyncio.get_running_loop(),
        broker=f"kafka://{BROKER}",
        store="rocksdb://",
        datadir=FOLDER,
        key_serializer="raw",
        topic_partitions=8,
        broker_commit_interval=1.0,
        stream_recovery_delay=0,
        web_enabled=False,
    )
    latest = app.Table("latest", partitions=8)

    @app.agent(app.topic(PREFIX + "observations"))
    async def update(stream: faust.StreamT) -> None:
        async for reading in stream:
            latest[reading["site"]] = {"time": reading["time"][0], "value": reading["value"][0]}

    app.finalize()
    await app.start()
    await asyncio.Event().wait()


asyncio.run(main())
