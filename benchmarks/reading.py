"""Reading files beside pandas, and quality checks beside ioos_qc, in CPU time: `python -m benchmarks.reading`."""

import io
import time
import timeit
from collections.abc import Callable
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from ioos_qc import qartod

from oxycline import quality, times
from oxycline.readers.base import Hints
from oxycline.readers.text import read_csv, read_json
from oxycline.readings import Readings
from oxycline.settings.sites import Site

DEPTHS = 17


def seconds(work: Callable[[], object], number: int = 1) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=number, repeat=3)) / number


def logger_file(rows: int, spelling: str) -> None:
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(8, 1, rows).round(3) for name in ("temperature", "oxygen", "salinity", "ph")}
    table = pd.DataFrame({"time": pd.date_range("2020-01-01", periods=rows, freq="min"), **columns})
    data, hints = table.to_csv(index=False, date_format=spelling).encode(), Hints(timezone=ZoneInfo("Etc/GMT+5"))
    ours = seconds(lambda: read_csv(data, hints))
    theirs = seconds(lambda: pd.to_datetime(pd.read_csv(io.BytesIO(data))["time"], format=spelling))
    print(f"{rows:,} rows, {spelling}: {ours:.3f} s; pandas, told the format, {theirs:.3f} s", flush=True)


def one_row() -> None:
    body = b'{"time": "2026-06-01T12:00:00Z", "depth_m": 5, "temperature_degC": 14.2, "oxygen_mg_l": 8.1}'
    text = b"time,depth_m,temperature_degC,oxygen_mg_l\n2026-06-01T12:00:00Z,5,14.2,8.1\n"
    for name, work in {"JSON": lambda: read_json(body, Hints()), "CSV": lambda: read_csv(text, Hints())}.items():
        print(f"one row of {name}: {seconds(work, 500) * 1e3:.3f} ms")


def checks(hours: int, number: int) -> None:
    """An hourly thermistor chain, following on from the block before."""
    stamps, site, now = np.arange(2 * hours) * times.HOUR, Site(), times.now()
    values = np.random.default_rng(0).normal(10, 0.2, (2 * hours, DEPTHS))
    level = np.tile(np.arange(DEPTHS), 2 * hours)
    block = Readings.of("pen", "buoy", time=stamps.repeat(DEPTHS), variable=0, value=values.ravel(), level=level)
    before, rows = np.split(block.rows, 2)
    memory, _ = quality.check({}, before, site, now)
    clock = stamps[hours:].astype("datetime64[us]")

    def ioos() -> None:
        for value in values[hours:].T:
            tests = [
                qartod.gross_range_test(value, (-3, 45)),
                qartod.spike_test(value, 3, 8, "differential"),
                qartod.rate_of_change_test(value, clock, 8 / 3600),
                qartod.flat_line_test(value, clock, 12 * 3600, 24 * 3600, 1e-9),
            ]
            qartod.qartod_compare(tests)

    ours, theirs = seconds(lambda: quality.check(memory, rows, site, now), 5 * number), seconds(ioos, number)
    print(f"{hours} hours at {DEPTHS} depths: {ours * 1e3:.2f} ms; ioos_qc {theirs * 1e3:.1f} ms, {theirs / ours:.0f}x")


if __name__ == "__main__":
    for span, runs in ((1, 20), (24, 20), (8760, 1)):
        checks(span, runs)
    one_row()
    for count in (100_000, 1_000_000):
        for form in ("%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %H:%M"):
            logger_file(count, form)
