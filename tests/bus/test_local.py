import sqlite3

import pytest

from oxycline.bus import topics
from oxycline.bus.base import Outgoing
from oxycline.bus.local import LocalLog
from oxycline.errors import Unavailable, UserError
from oxycline.settings.transport import Topics
from oxycline.times import DAY


async def test_retention_expires_by_age_and_compacts_by_key(tmp_path):
    now = [DAY]
    log = LocalLog(tmp_path, Topics(retention_days={"short": 1}), lambda: now[0])
    await log.send(
        [Outgoing(topic, "a", value) for topic in ("short", "long", topics.MODELS) for value in (b"1", b"2")]
    )
    now[0] += 2 * DAY
    await log.send([Outgoing("short", "a", b"3")])
    kept = await log.read({"short": 0, "long": 0, topics.MODELS: 0}, 0)
    assert [(m.topic, m.value) for m in kept] == [("long", b"1"), ("long", b"2"), ("models", b"2"), ("short", b"3")]


async def test_a_group_has_one_worker_at_a_time(tmp_path):
    async with LocalLog(tmp_path, Topics()).subscribe("group", ["topic"]):
        with pytest.raises(Unavailable, match="another process"):
            await LocalLog(tmp_path, Topics()).subscribe("group", ["topic"]).__aenter__()


async def test_a_newer_format_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "log.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="newer"):
        await LocalLog(tmp_path, Topics()).ping()
