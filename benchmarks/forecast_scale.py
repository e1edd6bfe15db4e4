"""CPU time and peak memory of the model commands on a simulated chain: `python -m benchmarks.forecast_scale`."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from oxycline.tasks.forecast.simulate import water_column
from tests.support.records import START, write_csv


def simulate(years: int, path: Path) -> Path:
    return write_csv(water_column("pen", START, 0, 365 * years), path)


def measure(label: str, *arguments: object) -> None:
    command = [sys.executable, "-m", "oxycline_cli", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(messages)
    spent = usage.ru_utime + usage.ru_stime
    print(f"{label}, {arguments[0]}: {spent:.1f} CPU s, {usage.ru_maxrss / 1024:.0f} MB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        model, report = Path(folder, "model"), Path(folder, "report.html")
        for years in (1, 10):
            with ProcessPoolExecutor(1) as apart:  # or this process's peak would count towards the commands'
                path = apart.submit(simulate, years, Path(folder, "record.csv")).result()
            measure(f"{years} years", "train", "profile", path, "--out", model)
            measure(f"{years} years", "predict", model, path)
            measure(f"{years} years", "evaluate", model, path, "--report", report)
