"""The local log: topics, offsets and state in one SQLite file, shared by the processes of one machine."""

import asyncio
import fcntl
import sqlite3
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from oxycline import times
from oxycline.bus.base import BATCH_BYTES, Incoming, Outgoing, weight
from oxycline.bus.topics import retention_days
from oxycline.errors import Unavailable, UserError
from oxycline.settings.transport import Topics

T = TypeVar("T")

FORMAT = 1
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS messages (
    position INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT, key TEXT, timestamp INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS by_topic ON messages (topic, position, timestamp);
CREATE TABLE IF NOT EXISTS offsets (grp TEXT, topic TEXT, position INTEGER, PRIMARY KEY (grp, topic));
CREATE TABLE IF NOT EXISTS state (grp TEXT, key TEXT, value BLOB, PRIMARY KEY (grp, key));
PRAGMA user_version = {FORMAT};
"""
_OTHER_PROCESSES_S = 0.05
"""How often to look for what another process wrote. Our own writes wake readers at once."""
_PRUNE_EVERY = 10 * times.MINUTE


class LocalLog:
    def __init__(self, folder: Path, settings: Topics, clock: times.Clock = times.now) -> None:
        self.folder, self._settings, self._clock = folder, settings, clock
        self._thread = ThreadPoolExecutor(1, "local-log")
        self._db: sqlite3.Connection | None = None
        self._written = asyncio.Event()
        self._pruned = 0

    def _open(self) -> sqlite3.Connection:
        self.folder.mkdir(parents=True, exist_ok=True)
        db = sqlite3.connect(self.folder / "log.sqlite", timeout=10)
        found = db.execute("PRAGMA user_version").fetchone()[0]
        if found > FORMAT:
            raise UserError(f"{self.folder} has format {found}, written by a newer Oxycline; upgrade to open it")
        if not found:
            db.executescript(_SCHEMA)
        db.execute("PRAGMA synchronous = FULL")
        return db

    async def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def run() -> T:
            try:
                self._db = self._db or self._open()
                with self._db:
                    return work(self._db)
            except (sqlite3.OperationalError, OSError) as error:
                raise Unavailable(f"the local log in {self.folder}: {error}") from error

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)

    async def query(self, sql: str, *values: object) -> list[Any]:
        return await self.transact(lambda db: db.execute(sql, values).fetchall())

    async def ensure(self, topics: Iterable[str]) -> None:
        await self.ping()

    async def ping(self) -> None:
        await self.query("SELECT 1 FROM messages LIMIT 1")

    async def send(self, messages: Sequence[Outgoing]) -> None:
        now = self._clock()
        if now - self._pruned > _PRUNE_EVERY:
            await self.transact(lambda db: self._prune(db, now))
            self._pruned = now
        insert = "INSERT INTO messages (topic, key, value, timestamp) VALUES (?, ?, ?, ?)"
        await self.transact(lambda db: db.executemany(insert, [(*message, now) for message in messages]).close())
        self._written.set()
        self._written = asyncio.Event()

    def _prune(self, db: sqlite3.Connection, now: int) -> None:
        for (topic,) in db.execute("SELECT DISTINCT topic FROM messages").fetchall():
            if (days := retention_days(topic, self._settings)) is None:
                latest = "SELECT max(position) FROM messages WHERE topic = :topic GROUP BY key"
                db.execute(
                    f"DELETE FROM messages WHERE topic = :topic AND position NOT IN ({latest})", {"topic": topic}
                )
            else:
                db.execute("DELETE FROM messages WHERE topic = ? AND timestamp < ?", (topic, now - days * times.DAY))
        db.executescript("PRAGMA incremental_vacuum")

    async def enrol(self, group: str, topics: Iterable[str]) -> None:
        """Make a group known before it first commits, so that `trim` waits for it."""
        rows = [(group, topic) for topic in topics]
        await self.transact(lambda db: db.executemany("INSERT OR IGNORE INTO offsets VALUES (?, ?, 0)", rows).close())

    async def trim(self, topics: Iterable[str]) -> None:
        """Delete what every group that reads these topics is done with, for a machine with a small disk."""
        done = "SELECT min(position) FROM offsets WHERE topic = :topic"
        delete, rows = f"DELETE FROM messages WHERE topic = :topic AND position <= ({done})", list(topics)
        await self.transact(lambda db: db.executemany(delete, [{"topic": topic} for topic in rows]).close())

    async def read(self, after: Mapping[str, int], timeout: float) -> list[Incoming]:
        """The next messages of these topics, in the order they were written."""
        each = "SELECT topic, key, value, 0, position, timestamp FROM messages WHERE topic = ? AND position > ?"
        sql = " UNION ALL ".join([each] * len(after)) + " ORDER BY position"
        values = [value for pair in after.items() for value in pair]

        def fetch(db: sqlite3.Connection) -> list[Incoming]:
            batch, size = [], 0
            with closing(db.execute(sql, values)) as rows:
                for row in rows:
                    batch.append(Incoming(*row))
                    if (size := size + weight(batch[-1])) >= BATCH_BYTES:
                        break
            return batch

        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        while True:
            written = self._written
            if (batch := await self.transact(fetch)) or loop.time() >= deadline:
                return batch
            with suppress(TimeoutError):
                async with asyncio.timeout(_OTHER_PROCESSES_S):
                    await written.wait()

    async def follow(self, topic: str, *, from_start: bool = True) -> AsyncGenerator[list[Incoming], None]:
        [(newest,)] = await self.query("SELECT max(position) FROM messages")
        position, timeout = 0 if from_start else newest or 0, 0.0
        while True:
            batch = await self.read({topic: position}, timeout)
            position, timeout = (batch[-1].offset, 0.0) if batch else (position, 0.5)
            yield batch

    @asynccontextmanager
    async def subscribe(self, group: str, topics: Sequence[str]) -> AsyncIterator["LocalSubscription"]:
        await self.ping()
        # One worker serves a group; another waits here as its standby. The lock dies with its process.
        with (self.folder / f"{group}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Unavailable(f"another process is serving {group} from {self.folder}") from None
            done = dict(await self.query("SELECT topic, position FROM offsets WHERE grp = ?", group))
            state = dict(await self.query("SELECT key, value FROM state WHERE grp = ?", group))
            yield LocalSubscription(self, group, {topic: done.get(topic, 0) for topic in topics}, state)

    async def close(self) -> None:
        if self._db:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._db.close)
            self._db = None


class LocalSubscription:
    assigned = True

    def __init__(self, log: LocalLog, group: str, positions: dict[str, int], state: dict[str, bytes]) -> None:
        self._log, self._group, self._positions = log, group, positions
        self.state = state

    async def poll(self, timeout: float) -> list[Incoming]:
        batch = await self._log.read(self._positions, timeout)
        self._positions |= {message.topic: message.offset for message in batch}
        return batch

    def check(self) -> None:
        """The group's lock is held for as long as this process lives."""

    async def _replace(self, table: str, values: Mapping[str, object]) -> None:
        rows = [(self._group, *pair) for pair in values.items()]
        await self._log.transact(lambda db: db.executemany(f"REPLACE INTO {table} VALUES (?, ?, ?)", rows).close())

    async def save(self, changes: Mapping[str, bytes]) -> None:
        await self._replace("state", changes)
        self.state.update(changes)

    async def commit(self) -> None:
        await self._replace("offsets", self._positions)

    async def lag(self) -> int:
        count = "SELECT count(*) FROM messages WHERE topic = ? AND position > ?"
        return sum([(await self._log.query(count, *pair))[0][0] for pair in self._positions.items()])
