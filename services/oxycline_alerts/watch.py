"""The watch over one site: readings, predictions and the passing of time go in, and alerts come out."""

from collections.abc import Sequence

import numpy as np

from oxycline import site_events, variables
from oxycline.messages.alerts import Alert, AlertState
from oxycline.messages.predictions import Estimates
from oxycline.messages.site_events import SiteEvent
from oxycline.quality import CLOCK_SLACK
from oxycline.readings import Readings
from oxycline.settings.sites import Site
from oxycline.times import DAY, HOUR, MINUTE, micros, to_datetime
from oxycline_alerts import measured, predicted, rules, wording
from oxycline_alerts.announcer import Announcer, unanswered
from oxycline_alerts.clocks import SlowClock
from oxycline_alerts.liveness import CLOCK_ERROR
from oxycline_alerts.memory import Memory
from oxycline_alerts.rules import FORECASTS, Rule, Sample
from oxycline_alerts.sensors import Sensors
from oxycline_alerts.silence import RETIRED_AFTER, RETURNED, Silences
from oxycline_alerts.track import Track

_SETTLING = {"film-fouled": 0, "probe-drift": DAY}
"""How long after cleaning or recalibration the estimate still describes the probe as it was."""
_FIRST_CONTACT = 10 * MINUTE
_FORECAST_LAPSES = 12 * HOUR


class Watch:
    def __init__(self, name: str, site: Site, events: Sequence[SiteEvent], memory: Memory, now: int) -> None:
        self.name, self.memory = name, memory
        self._site, self._events, self._now = site, events, now
        self._rules = rules.of_site(site)
        self._say = Announcer(name, site, events, now)
        self._silences = Silences(self._say, memory)

    @property
    def alerts(self) -> list[Alert]:
        """The steps so far."""
        return self._say.steps

    def readings(self, block: Readings, received: int, oldest: int) -> None:
        if (
            len(useless := measured.too_high(block.rows))
            and (last := useless[useless["time"].argmax()])["time"] >= oldest
        ):
            sample = Sample(int(last["time"]), measured.levels(last["level"][None])[0], -1, float(last["value"]), None)
            self._silences.expect_oxygen(block.source, sample, received)
        if not len(rows := measured.measurements(block.rows, received)):
            return
        rows["time"] += self._clock_error(block.source, int(rows["time"][-1]), received, oldest)
        if not len(rows := rows.compress(rows["time"] >= oldest)):
            return
        self._silences.hear_source(block.source, np.unique(rows["time"])[-2:].tolist(), received)
        rows = rows.compress(~site_events.ruled_out(rows, self._events))
        for rule, samples in measured.samples(rows, block.source, self._rules, self._site.limits, self.memory.water):
            self._feed(rule, block.source, samples, received)

    def predictions(self, estimates: Estimates, received: int, oldest: int) -> None:
        source = predicted.source_of(estimates.task)
        for rule, samples in predicted.samples(estimates, self._rules, self._site.limits):
            fresh = [sample for sample in samples if oldest <= sample.time <= received + CLOCK_SLACK]
            self._feed(rule, source, [s for s in fresh if not self._excuse(rule, source, s.level, s.time)], received)

    def tick(self, reached: int) -> None:
        """Act on site events and on silences. Everything that arrived before `reached` has been taken in."""
        self._silences.check_sources(reached)
        self.memory.clocks = {k: v for k, v in self.memory.clocks.items() if reached - v.arrived < RETIRED_AFTER}
        self.memory.tracks = [track for track in self.memory.tracks if self._check(track, reached)]

    def updates(self) -> list[Alert]:
        """The open alerts that have newer values than delivery knows of."""
        return [
            self._describe(track, track.alert.state)
            for track in self.memory.tracks
            if track.alert and track.rule in self._rules and track.latest.time - track.reported >= MINUTE
        ]

    def _clock_error(self, source: str, newest: int, received: int, oldest: int) -> int:
        heard, clocks = self.memory.sources.get(source), self.memory.clocks
        if newest >= max(oldest, min(heard.newest, received - CLOCK_ERROR) if heard else oldest):
            clocks.pop(source, None)
            return 0
        return clocks.setdefault(source, SlowClock(newest, received)).see(newest, received)

    def _feed(self, rule: Rule, source: str, samples: Sequence[Sample], received: int) -> None:
        sensors = Sensors(self.memory.tracks, rule.name, source, self._site.depths)
        steps: dict[int, tuple[Track, int]] = {}
        for sample in samples:
            track = sensors.find(sample, received)
            if track.latest.time > max(samples[-1].time, received + CLOCK_ERROR):
                track.rewind(sample.time)
            if sample.time >= track.latest.time:
                steps[id(track)] = track, sample.time - track.latest.time
            if state := track.feed(sample, rule):
                self._step(track, state)
        for track, step in steps.values():
            if not track.stuck(rule) and track.liveness.hear(track.latest.time, step, received):
                self._silences.end(track.liveness, RETURNED)

    def _excuse(self, rule: Rule, source: str, level: float | None, time: int) -> str | None:
        """Why a site event sets this rule aside for a sensor at that time, if one does."""
        # A model's estimate does not say which source's readings it came from.
        own = source if rule.kind in (*rules.MEASURED, "film-fouled") else None
        for event in self._events:
            if not site_events.concerns(event, own, level, rule.variable):
                continue
            if event.kind in site_events.RULING_OUT and site_events.covers(event, time):
                return f"Withdrawn, as the sensor is marked {event.kind}. It is not watched meanwhile."
            if event.kind == "aeration" and rule.kind == "oxygen-low-forecast" and site_events.covers(event, time):
                return "Withdrawn while aeration is on. Measured oxygen is still watched."
            serviced = event.kind in ("cleaned", "recalibrated") and rule.kind in _SETTLING
            if serviced and micros(event.start) <= self._now and time < micros(event.start) + _SETTLING[rule.kind]:
                return f"The sensor was {event.kind}."
        return None

    def _check(self, track: Track, reached: int) -> bool:
        """False once the track can be forgotten."""
        if (rule := self._rules.get(track.rule)) is None:
            self._withdraw(track, "The limit was removed.")
            return False
        if track.bad:
            place = rule, track.source, track.latest.level
            if reason := self._excuse(*place, track.latest.time) or self._excuse(*place, self._now):
                self._withdraw(track, reason)
            elif rule.kind in FORECASTS and reached - track.liveness.heard > _FORECAST_LAPSES:
                self._withdraw(track, "The forecast has lapsed, and no new one has come.")
            elif self._superseded(track):
                self._withdraw(track, "The probe's mg/L are watched in place of its %.")
            elif track.overdue(rule, reached):
                self._step(track, "raised")
        track.alert = self._say.acknowledge(track.alert)
        if rule.kind == "oxygen-low":
            self._silences.check_sensor(track, rule.variable, reached)
        if track.liveness.gone(reached, RETIRED_AFTER) and not any(
            map(unanswered, (track.alert, track.liveness.alert))
        ):
            self._withdraw(track, "The sensor is taken to be retired.")
            return False
        return True

    def _superseded(self, track: Track) -> bool:
        """Whether a probe's % are no longer judged, so that nothing else could ever clear their alarm."""
        return track.rule == "saturation" and any(
            (other.rule, other.source, other.latest.level) == ("oxygen", track.source, track.latest.level)
            and other.latest.time - track.latest.time > self._rules["oxygen"].clear
            and (other.alert or not other.bad)
            for other in self.memory.tracks
        )

    def _withdraw(self, track: Track, reason: str) -> None:
        self._say.clear(track.alert, reason)
        self._silences.end(track.liveness, reason)
        track.reset()

    def _step(self, track: Track, state: AlertState) -> None:
        track.alert = self._say.add(self._describe(track, state))
        if state == "cleared":
            track.reset()

    def _describe(self, track: Track, state: AlertState) -> Alert:
        rule, sample = self._rules[track.rule], track.latest
        fields = self._say.opening(rule.kind, sample.time, track.source, sample.level, rule.name)
        fields["backfilled"] = self._now - track.born < _FIRST_CONTACT < track.born - sample.time
        if track.alert:
            fields |= track.alert.model_dump(include={"id", "since", "depth_m", "backfilled"})
        heading = wording.heading(rule.kind, self.name, track.source, sample.level)
        finding = wording.finding(track, rule, self._site.timezone)
        track.reported, expected = sample.time, wording.expected(track, rule)
        return Alert(
            **fields,
            state=state,
            text=f"{heading}. {finding} {self._context(track, rule, state)}".strip(),
            variable=rule.variable,
            value=sample.value,
            limit=sample.limit,
            unit=variables.UNITS[variables.CODES[rule.variable]],
            trend_per_hour=None if rule.kind in FORECASTS else track.trend(),
            expected=None if expected is None else to_datetime(expected),
        )

    def _context(self, track: Track, rule: Rule, state: AlertState) -> str:
        if state == "cleared" and track.worst is not None and rule.kind not in FORECASTS:
            began = wording.clock(track.run_start, self._site.timezone)
            return f"It began at {began} and reached {wording.amount(track.worst, rule.variable)}."
        if rule.kind == "heat" and (cool := measured.coolest(self.memory.water)) and cool[0] < rule.limit:
            return f"The coolest water is {wording.amount(cool[0], 'temperature')} at {cool[1]:g} m."
        if rule.kind != "oxygen-low":
            return ""
        notes, zone = [], self._site.timezone
        if track.latest.excess <= 0:
            lowest = wording.amount(track.worst, rule.variable)
            notes.append(f"It was last low at {wording.clock(track.last_bad, zone)}, and has been down to {lowest}.")
        elif state == "worsened" and track.alert and track.alert.state == "acknowledged":
            notes.append(f"It was acknowledged at {wording.clock(micros(track.alert.time), zone)}.")
        if any(e.kind == "aeration" and site_events.covers(e, track.latest.time) for e in self._events):
            notes.append("Aeration is marked as on.")
        if (slow := self.memory.clocks.get(track.source)) and slow.error:
            notes.append(f"The logger's clock is {wording.duration(slow.error)} slow; these times allow for that.")
        return " ".join(notes)
