"""Quality flags. A verdict uses only the reading and those before it, so a stream and a whole file agree."""

import numpy as np

from oxycline import variables
from oxycline.arrays import Arrays
from oxycline.readings import Flag, upsert
from oxycline.settings.sites import Site
from oxycline.times import HOUR

CLOCK_SLACK = HOUR
"""How far a logger's clock may run ahead of ours."""


def from_the_future(rows: np.ndarray, received: int) -> np.ndarray:
    return (rows["time"] > received + CLOCK_SLACK) & (rows["delay"] >= 0)


def check(memory: Arrays, rows: np.ndarray, site: Site, received: int) -> tuple[Arrays, np.ndarray]:
    """Flag new rows. Returns what to remember for the next block, and the rows sorted by series and time."""
    rows = upsert(rows)
    value, variable = rows["value"], rows["variable"]
    failed = (value < variables.LOW[variable]) | (value > variables.HIGH[variable]) | from_the_future(rows, received)
    rows["flag"][rows["flag"] == Flag.UNCHECKED] = Flag.PASS
    rows["flag"][failed] = Flag.FAIL
    rows["flag"][np.isnan(value)] = Flag.MISSING
    return memory, rows
