"""Alerts for a source that has stopped sending, and for an oxygen sensor that has while its source goes on."""

from dataclasses import replace

from oxycline import site_events
from oxycline.messages.alerts import Alert, AlertKind
from oxycline.times import DAY, MINUTE, micros
from oxycline_alerts import wording
from oxycline_alerts.announcer import Announcer, unanswered
from oxycline_alerts.liveness import Liveness
from oxycline_alerts.memory import Memory
from oxycline_alerts.rules import Sample
from oxycline_alerts.track import Track

RETIRED_AFTER = 7 * DAY
RETURNED = "Readings have returned."


class Silences:
    def __init__(self, announcer: Announcer, memory: Memory) -> None:
        self._say, self._memory = announcer, memory

    def hear_source(self, name: str, last_two: list[int], received: int) -> None:
        source = self._memory.sources.setdefault(name, Liveness())
        before = max(source.newest, last_two[0] if len(last_two) > 1 else 0)
        if source.hear(last_two[-1], last_two[-1] - before if before else 0, received) and source.alert:
            self.end(source, RETURNED)
            # Its sensors may come back in separate messages.
            for track in self._tracks(name):
                track.liveness.heard = max(track.liveness.heard, received)

    def expect_oxygen(self, name: str, useless: Sample, received: int) -> None:
        """A probe that has never given a possible value has no track, and so could never fall silent. Start one."""
        self.hear_source(name, [useless.time], received)
        source = self._memory.sources[name]
        if source.gaps and not any(track.rule in ("oxygen", "saturation") for track in self._tracks(name)):
            liveness = replace(source, heard=source.heard - 1, alert=None)
            self._memory.tracks.append(Track("oxygen", name, received, useless, liveness=liveness))

    def end(self, liveness: Liveness, reason: str) -> None:
        self._say.clear(liveness.alert, reason)
        liveness.alert = None

    def check_sources(self, reached: int) -> None:
        for name, source in list(self._memory.sources.items()):
            self._check(source, name, None, self._marked_until(name), reached)
            if source.gone(reached, RETIRED_AFTER) and not unanswered(source.alert):
                self.end(source, "The source is taken to be retired.")
                del self._memory.sources[name]
                for track in self._tracks(name):
                    track.liveness.gaps = []

    def check_sensor(self, track: Track, variable: str, reached: int) -> None:
        # Where the whole source is silent, its one alert speaks for all its sensors.
        whole = self._memory.sources.get(track.source)
        spoken_for = whole is not None and (
            whole.alert is not None or self._marked_until(track.source) < whole.heard <= track.liveness.heard
        )
        # A probe's % are quiet, too, once its mg/L are judged in their place.
        twins = [other for other in self._tracks(track.source) if other.latest.level == track.latest.level]
        spoken_for |= any(o.rule == "oxygen" != track.rule and o.latest.time >= track.latest.time for o in twins)
        if track.liveness.alert or not spoken_for:
            self._check(track.liveness, track.source, track, self._marked_until(track.source, track, variable), reached)

    def _tracks(self, source: str) -> list[Track]:
        return [track for track in self._memory.tracks if track.source == source]

    def _marked_until(self, source: str, track: Track | None = None, variable: str | None = None) -> int:
        """The end of the latest span in which a sensor, or some sensor of a source, is out of use."""
        ends = [
            micros(event.end)
            for event in self._say.events
            if event.kind in site_events.RULING_OUT and event.end and micros(event.start) <= self._say.now
            if site_events.concerns(event, source, track.latest.level if track else event.depth_m, variable)
        ]
        return max(ends, default=0)

    def _check(self, liveness: Liveness, source: str, track: Track | None, marked_until: int, reached: int) -> None:
        if marked_until > self._say.now:
            self.end(liveness, "Withdrawn, as the sensor is marked out of use.")
        elif liveness.alert:
            liveness.alert = self._say.acknowledge(liveness.alert)
        elif patience := liveness.patience(round(self._say.site.limits.silent_minutes * MINUTE)):
            due = max(liveness.heard, marked_until) + patience
            liveness.alert = self._raise(liveness, source, track, due) if reached > due else None

    def _raise(self, liveness: Liveness, source: str, track: Track | None, due: int) -> Alert:
        kind: AlertKind = "sensor-silent" if track else "source-silent"
        level = track.latest.level if track else None
        text = f"{wording.heading(kind, self._say.name, source, level)}. "
        zone = self._say.site.timezone
        if track and track.latest.time > liveness.newest:
            text += f"It sends, but has stood at exactly one value since {wording.clock(track.still.since, zone)}"
        else:
            text += f"The last came at {wording.clock(liveness.heard, zone)}"
        if oxygen := [t.latest.value or 0 for t in ([track] if track else self._tracks(source)) if t.rule == "oxygen"]:
            text += f", with oxygen at {wording.amount(min(oxygen), 'oxygen')}"
        fields = self._say.opening(kind, due, source, level, track.rule if track else "")
        return self._say.add(Alert(**fields, state="raised", text=f"{text}. This water is not being watched."))
