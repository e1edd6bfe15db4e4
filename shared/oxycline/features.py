"""The one path from readings to model inputs, shared by the stream, `predict` and training."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from oxycline import quality, times
from oxycline.arrays import Arrays, join, nest, part
from oxycline.readings import Readings, usable
from oxycline.settings.sites import Site
from oxycline.tasks.base import Task


@dataclass(frozen=True)
class Step:
    memory: Arrays
    """All that the site must remember for its next block. Its size is bounded."""
    checked: np.ndarray
    features: dict[str, list[Arrays]]
    """By task name."""


def advance(memory: Arrays, rows: np.ndarray, site: Site, tasks: Sequence[Task], received: int) -> Step:
    """Take in one site's next rows, which arrived at the time `received`."""
    remembered, checked = quality.check(part("quality", memory), rows, site, received)
    kept, features = nest("quality", remembered), {}
    good = checked.compress(usable(checked))
    for task in tasks:
        remembered, features[task.name] = task.advance(part(task.name, memory), good, site)
        kept |= nest(task.name, remembered)
    return Step(kept, checked, features)


def of_record(task: Task, blocks: Iterable[Readings], site: Site | None = None) -> dict[str, list[Arrays]]:
    """Each site's features for a whole record: the same as streaming it in one block."""
    by_site: dict[str, list[np.ndarray]] = {}
    for block in blocks:
        by_site.setdefault(block.site, []).append(block.rows)
    return {
        name: advance({}, join(*rows), site or Site(), [task], times.now()).features[task.name]
        for name, rows in by_site.items()
    }
