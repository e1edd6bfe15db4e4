import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oxycline.readers.base import Hints
from oxycline.settings.sources import Folder
from oxycline.times import DAY, MINUTE, SECOND
from oxycline_ingest.buoy import service as buoy
from oxycline_ingest.buoy.folder import FolderFeed
from tests.support.copernicus import era5, zipped
from tests.support.sources import Driver, at

NOW = at("2025-03-10")
HEADER = "time,oxygen_mg_l\n"


def line(hour, value):
    return f"2025-03-01T{hour:02}:00:00Z,{value}\n"


@pytest.fixture
def driver(system, said):
    (system.folder / "logs").mkdir()
    site = {"latitude": 60, "longitude": 5, "sources": {"folder": {"path": "logs", "depth": 3}}}
    driver = Driver(system, buoy.plan, NOW, sites={"pen": site})

    async def write(name, content, mode="ab"):
        with (path := system.folder / "logs" / name).open(mode) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        driver.now += SECOND
        os.utime(path, ns=(driver.now * 1000,) * 2)
        return (await driver.poll())["value"].tolist()

    driver.write = write
    return driver


async def test_only_the_end_of_a_growing_file_is_sent_even_after_a_restart(driver):
    assert await driver.write("a.csv", HEADER + line(0, 7) + line(1, 8) + line(2, 9)) == [7, 8, 9]
    driver.restart()
    assert not len(await driver.poll())
    assert await driver.write("a.csv", line(3, 10)) == [9, 10]


async def test_half_a_number_is_not_a_reading(driver):
    await driver.write("a.csv", HEADER + line(0, 12.1))
    assert 1 not in await driver.write("a.csv", "2025-03-01T01:00:00Z,1")
    driver.now += 120 * MINUTE
    assert not len(await driver.poll())
    assert (await driver.write("a.csv", "2.5\n"))[-1] == 12.5


async def test_a_finished_file_needs_no_last_line_end(driver):
    assert await driver.write("a.csv", HEADER + line(0, 7) + line(1, 8).strip()) == [7]
    driver.now += 11 * MINUTE
    assert (await driver.poll())["value"][-1] == 8


async def test_a_corrected_or_replaced_file_and_a_clock_set_back_lose_nothing(driver):
    await driver.write("a.csv", HEADER + line(5, 7) + line(6, 8))
    assert 6 in await driver.write("a.csv", HEADER + line(5, 6) + line(6, 8), "wb")
    assert 5 in await driver.write("a.csv", line(1, 5))
    assert await driver.write("a.csv", HEADER + line(9, 4), "wb") == [4]


async def test_a_bad_file_is_named_and_blocks_no_other(driver, said, system):
    await driver.write("notes.txt", "Cleaned the sonde.\n")
    (system.folder / "elsewhere.csv").write_text(HEADER + line(0, 1))
    (system.folder / "logs" / "link.csv").symlink_to(system.folder / "elsewhere.csv")
    assert await driver.write("b.csv.part", HEADER + line(0, 2)) == []
    assert await driver.write("a.csv", HEADER + line(0, 7)) == [7]
    assert "cannot read 1 of the files: notes.txt" in said()


async def test_a_download_is_read_once_it_has_come_to_rest(driver):
    data = zipped(era5(["2025-03-01"], [60.0], [5.0], t2m=(283.15, "K")))
    assert await driver.write("era5.nc", data[:1000]) == await driver.write("era5.nc", data[1000:]) == []
    driver.now += MINUTE
    assert (await driver.poll())["value"] == pytest.approx([10])


@settings(max_examples=20)
@given(st.sets(st.integers(1, 400), max_size=5), st.sampled_from(["utf-8", "utf-16"]), st.permutations(range(6)))
def test_however_the_writes_are_cut_exactly_the_files_readings_arrive(cuts, encoding, hours):
    data = (HEADER + "".join(line(hour, 10.25 + hour) for hour in hours)).replace("\n", "\r\n").encode(encoding)
    with TemporaryDirectory() as folder:
        feed, cursor, values = FolderFeed("pen", Hints(site="pen"), Folder(path=folder)), {}, []
        for end in [*sorted(cuts), len(data)]:
            (path := Path(folder, "log.csv")).write_bytes(data[:end])
            os.utime(path, ns=((NOW + DAY) * 1000,) * 2)
            step = feed.fetch(cursor, NOW)
            cursor, values = step.cursor, values + [block.rows["value"] for block in step.parsed.blocks]
    assert set(np.concatenate(values)) == {10.25 + hour for hour in hours}
