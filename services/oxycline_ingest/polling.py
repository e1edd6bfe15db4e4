"""The one polling loop: fetch from the cursor, publish, and only then move the cursor."""

import asyncio
import threading
from abc import abstractmethod
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from typing import ClassVar

from oxycline.errors import Unavailable
from oxycline.readers.base import Parsed
from oxycline_ingest.cursors import Cursor
from oxycline_ingest.feeds import Feed, Outlet, Shared

MAX_ABANDONED = 3


@dataclass
class Step:
    cursor: Cursor
    wait_s: float
    """Until the next fetch; 0 while there is more to backfill."""
    parsed: Parsed = field(default_factory=Parsed)
    trouble: Exception | None = None
    """What went wrong, where the rest of the step still stands."""


@dataclass(frozen=True)
class Polled(Feed):
    deadline_s: ClassVar[float] = 300

    @property
    def longest_retry_s(self) -> float:
        return 900

    @abstractmethod
    def fetch(self, cursor: Cursor, now: int) -> Step:
        """One bounded piece of work, in a thread. The cursor is a copy, and empty at first."""

    async def run(self, shared: Shared) -> None:
        poller = Poller(self, shared)
        with closing(poller.outlet):
            while True:
                await asyncio.sleep(await poller.poll())


class Poller:
    def __init__(self, feed: Polled, shared: Shared) -> None:
        self._feed, self._shared = feed, shared
        self._threads: list[threading.Thread] = []
        self.outlet = Outlet(shared.runtime, feed)

    async def poll(self) -> float:
        """Returns the seconds to wait."""
        feed, cursors = self._feed, self._shared.cursors
        try:
            async with self._shared.turn(feed.kind):
                step = await self._fetch(await cursors.load(feed.key))
                await self.outlet.deliver(step.parsed)
            await cursors.save(feed.key, step.cursor)
        except Exception as error:  # providers' clients have no common base class
            self.outlet.failed(error)
            return self.outlet.backoff(feed.longest_retry_s)
        if step.trouble:
            self.outlet.failed(step.trouble)
        else:
            self.outlet.worked()
        return step.wait_s

    async def _fetch(self, cursor: Cursor) -> Step:
        """A client that hangs cannot be stopped, so it gets a daemon thread, which can be left behind."""
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if len(self._threads) > MAX_ABANDONED:
            raise Unavailable("earlier fetches still hang; restart the service if this lasts")
        result: Future[Step] = Future()
        result.set_running_or_notify_cancel()

        def work() -> None:
            try:
                result.set_result(self._feed.fetch(cursor, self._shared.runtime.clock()))
            except (Exception, SystemExit) as error:
                result.set_exception(error if isinstance(error, Exception) else Unavailable("the client gave up"))

        self._threads.append(threading.Thread(target=work, name=self._feed.key, daemon=True))
        self._threads[-1].start()
        try:
            async with asyncio.timeout(self._feed.deadline_s):
                return await asyncio.wrap_future(result)
        except TimeoutError:
            raise Unavailable(f"no answer within {self._feed.deadline_s:g} s") from None
