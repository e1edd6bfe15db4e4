"""`oxycline read` beside a pandas script, whole commands in CPU time: `python -m benchmarks.reading`."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

GENERATE = """
import sys, numpy as np, pandas as pd
path, spelling, rows = sys.argv[1], sys.argv[2], int(sys.argv[3])
rng = np.random.default_rng(0)
columns = {name: rng.normal(8, 0.1, rows).round(3) for name in ("temperature", "oxygen", "salinity", "ph")}
table = pd.DataFrame({"time": pd.date_range("2020-01-13", periods=rows, freq="min"), **columns})
table.to_csv(path, index=False, date_format=spelling)
"""
PEER = """
import sys, numpy as np, pandas as pd
table = pd.read_csv(sys.argv[1])
time = pd.to_datetime(table.time, format=sys.argv[2], utc=True).dt.tz_localize(None)
table["time"] = np.datetime_as_string(time.to_numpy(), "s", "UTC")
rows = table.set_index("time").stack().rename_axis(["time", "variable"]).reset_index(name="value")
units = rows.variable.map({"temperature": "degC", "oxygen": "mg/L", "salinity": "psu", "ph": "pH"})
rows.assign(site="site", depth_m="", unit=units, flag=1).to_csv(sys.stdout, index=False)
"""
"""It is told the format and the units, and checks nothing."""


def cost(*arguments: object) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss // 1024} MB"


if __name__ == "__main__":
    print(f"--help: {cost('-m', 'oxycline_cli', '--help')}")
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for rows in (100, 100_000, 1_000_000):
            for spelling in ("%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %H:%M"):
                cost("-c", GENERATE, path, spelling, rows)
                ours = cost("-m", "oxycline_cli", "read", path, "--timezone", "UTC")
                print(f"{rows:,} rows, {spelling}: {ours}; pandas {cost('-c', PEER, path, spelling)}", flush=True)
