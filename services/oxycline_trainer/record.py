"""A group's record in the archive, as features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from oxycline import features, site_events, tasks
from oxycline.archive.store import Archive
from oxycline.arrays import Arrays, join
from oxycline.messages.site_events import SiteEvent
from oxycline.quality import CLOCK_SLACK
from oxycline.readings import Readings, gather_frames
from oxycline.settings.root import Settings
from oxycline.tasks.base import Task
from oxycline.times import DAY, HOUR
from oxycline.variables import CODES

Features = dict[str, list[Arrays]]
"""By site."""


@dataclass(frozen=True)
class Record:
    settings: Settings
    task_name: str
    group: str
    events: dict[str, list[SiteEvent]]
    """For each of the group's sites."""
    now: int

    @property
    def task(self) -> Task:
        return tasks.get(self.task_name)

    @property
    def sites(self) -> list[str]:
        return list(self.events)

    @property
    def archive(self) -> Archive:
        return Archive.of(self.settings)

    def span(self) -> tuple[int, int] | None:
        """The start and end of what training may use. It is counted from the newest reading, not from today."""
        archive = self.archive
        found = [time for site in self.sites if (time := archive.newest(site, self.now + CLOCK_SLACK)) is not None]
        if not found:
            return None
        end = max(found) + 1
        earliest = end - round(self.settings.trainer.history_days * DAY)
        return max(earliest, min(start for site in self.sites for start in archive.starts(site))), end

    def features(self, cuts: Sequence[int]) -> list[Features]:
        """The features of each stretch between these times, as the stream would give them.

        Site events apply as they stand now, so a span that was excluded afterwards is left out too.
        """
        task, archive = self.task, self.archive
        frames = isinstance(task, features.SeesFrames)
        stretches: list[Features] = [{} for _ in cuts[1:]]
        for site, events in self.events.items():
            memory: Arrays = {}
            for stretch, (start, end) in zip(stretches, pairwise(cuts), strict=True):
                for blocks in archive.scan(site, start, end, frames=frames):
                    blocks = [replace(b, frames=_seen(b.frames, b.source, events)) for b in blocks]
                    rows = site_events.flagged(join(*(block.rows for block in blocks)), events)
                    step = features.advance(
                        memory, rows, self.settings.site(site), [task], self.now, gather_frames(blocks)
                    )
                    memory = step.memory
                    if pieces := step.features[task.name]:
                        stretch.setdefault(site, []).extend(pieces)
        return stretches

    def label_times(self, found: Features) -> np.ndarray:
        """The times that have an outcome at any site, in order."""
        seen = [self.task.cases(piece, None, site).outcomes for site, pieces in found.items() for piece in pieces]
        return np.unique(np.concatenate([np.empty(0, np.int64), *(o["time"][~np.isnan(o["value"])] for o in seen)]))


def hours(label_times: np.ndarray) -> int:
    return len(np.unique(label_times // HOUR))


def _seen(frames: np.ndarray | None, source: str, events: list[SiteEvent]) -> np.ndarray | None:
    """A frame is ruled out as its camera's reading of oxygen would be."""
    if frames is None:
        return None
    stand_ins = Readings.of(
        "", source, time=frames["time"], variable=CODES["oxygen"], value=frames["time"] * 0, level=frames["depth"]
    )
    return frames.compress(~site_events.ruled_out(stand_ins.rows, events))
