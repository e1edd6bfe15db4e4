"""Which sensor a sample came from, when its stated depth may follow the tide."""

from collections.abc import Sequence

from oxycline.times import HOUR, SECOND
from oxycline_alerts.rules import Sample
from oxycline_alerts.track import Track

MAX_TRACKS = 2000
"""For one site. Past it, the longest unheard of those without an alert is forgotten."""
_SWAY_M = 1.5
_WAVES_M, _TIDE_M_AN_HOUR, _ROUND_M = 0.15, 5, 0.25
_ONE_SCAN = 30 * SECOND


class Sensors:
    """The tracks of one source under one rule.

    A buoy that sends one row at a time, with the depth that it measured, states a new level each time. Taken at its
    word, it would never give a second reading below the limit.
    """

    def __init__(self, tracks: list[Track], rule: str, source: str, nominal: Sequence[float]) -> None:
        self._all, self._rule, self._source, self._nominal = tracks, rule, source, nominal
        self._at = {track.latest.level: track for track in tracks if (track.rule, track.source) == (rule, source)}

    def find(self, sample: Sample, received: int) -> Track:
        if sample.excess > 0:
            self._call_back(sample)
        if track := self._at.get(sample.level):
            return track
        moved = {level: way for level, track in self._at.items() if (way := self._way(track, sample)) <= _SWAY_M}
        if moved:
            track = self._at.pop(min(moved, key=moved.__getitem__))
            track.latest = track.latest._replace(level=sample.level)
        else:
            if len(self._all) >= MAX_TRACKS:
                oldest = min(self._all, key=lambda each: (each.alert is not None, each.latest.time))
                self._all.remove(oldest)
                self._at = {level: each for level, each in self._at.items() if each is not oldest}
            self._all.append(track := Track(self._rule, self._source, received, sample))
        self._at[sample.level] = track
        return track

    def _call_back(self, sample: Sample) -> None:
        """A low sensor's track may have been carried off by healthy neighbours, taken for the tide. It returns."""
        if (here := self._at.get(sample.level)) and here.doubt and here.bad_level == sample.level:
            return
        for away, track in self._at.items():
            if track.doubt and track.bad_level == sample.level and track.latest.time < sample.time:
                del self._at[away]
                for each, level in [(track, sample.level), *([(here, away)] if here else [])]:
                    self._at[level], each.latest = each, each.latest._replace(level=level)
                return

    def _way(self, track: Track, sample: Sample) -> float:
        """How far this track's sensor would have moved to give the sample; infinite if it cannot be the same."""
        was, level = track.latest.level, sample.level
        if sample.time <= track.latest.time or (was in self._nominal and level in self._nominal):
            return float("inf")
        if was is None or level is None:
            return _SWAY_M if len(self._at) == 1 and sample.time - track.latest.time > _ONE_SCAN else float("inf")
        way = abs(level - was)
        # The sensors of a chain hang at round depths, or report in turn more quickly than any tide could move one.
        reach = _WAVES_M + _TIDE_M_AN_HOUR * (sample.time - track.latest.time) / HOUR
        hung = not (was % _ROUND_M or level % _ROUND_M)
        return way if way < reach and not hung else float("inf")
