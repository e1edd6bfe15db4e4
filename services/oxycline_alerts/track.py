"""One sensor under one rule: when it counts as past its limit, and when as back."""

from dataclasses import dataclass, field
from statistics import linear_regression

from oxycline.messages.alerts import Alert, AlertState
from oxycline.times import HOUR, MINUTE, micros
from oxycline_alerts.liveness import Liveness
from oxycline_alerts.rules import Rule, Sample
from oxycline_alerts.stillness import Stillness

NEVER = -(2**62)
_TRAIL_STEP = 5 * MINUTE
_TRAIL_POINTS = 13
_RESPITE = 3 * HOUR
_FRESH_FALL = 0.2
"""Of the limit: 1 mg/L by default."""
_DOUBT_RAISES, _DOUBT_MOST, _DOUBT_FADES = 3, 4, 1 / 20


@dataclass(slots=True)
class Track:
    rule: str
    source: str
    born: int
    """When its first sample arrived."""
    latest: Sample
    alert: Alert | None = None
    """The latest step of the open alert."""
    reported: int = NEVER
    """The time of the last sample that delivery was told of."""
    liveness: Liveness = field(default_factory=Liveness)
    still: Stillness = field(default_factory=Stillness)
    trail: list[tuple[int, float]] = field(default_factory=list)
    """About an hour of values, for the trend."""
    last_bad: int = NEVER
    last_good: int = NEVER
    # A run starts at a sample past the limit, and ends when most of its samples are not. So one wild reading
    # raises nothing, and one wild reading in the midst of a crash does not start the wait again.
    run_start: int = NEVER
    bad: int = 0
    good: int = 0
    # Several probes may report in turn under one name and depth, so that the healthy ones outvote the low one in
    # every run. Doubt grows by one with each sample past the limit, and fades slowly.
    doubt: float = 0
    doubt_start: int = NEVER
    bad_level: float | None = None
    """Where its last sample past the limit was."""
    worst: float | None = None
    worst_excess: float = 0
    back_since: int | None = None
    critical: int = 0
    """Samples in a row below the critical level."""
    was_critical: bool = False
    pair: tuple[float, float] = (0, 0)
    """The excess of the last two samples."""
    best: float = 0
    """The least excess that two samples in a row have shown since the alert last sounded."""
    relapse: int | None = None
    """Once an open alert has had a long respite without clearing: the samples in a row past the limit since."""

    def feed(self, sample: Sample, rule: Rule) -> AlertState | None:
        """Take a sample, in any order and however often. Returns the step that it calls for."""
        time, past = sample.time, sample.excess > 0
        if time < self.latest.time:
            # After an outage, many loggers send their newest reading first.
            if not (past and self.bad and self.last_good < time < self.run_start):
                return None
            self.run_start, self.bad = time, self.bad + 1
            return self._verdict(rule)
        # Of two values for one time, the one past the limit stands: it may be a second sensor's.
        if time == self.last_bad or (time == self.last_good and not past):
            return None
        self._remember(sample)
        if past:
            self._past(sample, rule)
            return self._verdict(rule)
        self.last_good, self.good, self.critical = time, self.good + 1, 0
        self.doubt = max(0, self.doubt - _DOUBT_FADES)
        if self.alert is None:
            if self.good > self.bad:
                self._end_run()
            return None
        if self.relapse is not None or time - self.last_bad >= _RESPITE:
            self.relapse, self.was_critical = 0, False
        if sample.excess > -rule.hysteresis:
            self.back_since = None
        elif self.back_since is None:
            self.back_since = time
        elif time - self.back_since >= rule.clear:
            return "cleared"
        return None

    def _remember(self, sample: Sample) -> None:
        self.latest, self.pair = sample, (self.pair[1], sample.excess)
        self.best = min(self.best, max(self.pair))
        self.still.see(sample.time, sample.value)
        if sample.value is not None and (not self.trail or sample.time - self.trail[-1][0] >= _TRAIL_STEP):
            self.trail.append((sample.time, sample.value))
            del self.trail[:-_TRAIL_POINTS]

    def _past(self, sample: Sample, rule: Rule) -> None:
        if not self.bad:
            self.run_start, self.good = sample.time, 0
        elif sample.time == self.last_good:
            self.good -= 1
        self.last_bad, self.bad, self.back_since = sample.time, self.bad + 1, None
        if not self.doubt:
            self.doubt_start = sample.time
        self.doubt, self.bad_level = min(self.doubt + 1, _DOUBT_MOST), sample.level
        if sample.excess > self.worst_excess:
            self.worst, self.worst_excess = sample.value, sample.excess
        if self.relapse is not None:
            self.relapse += 1
        level = self.critical_level(rule)
        self.critical = self.critical + 1 if level and sample.value is not None and sample.value < level else 0

    def _verdict(self, rule: Rule) -> AlertState | None:
        if self.alert is None:
            held = self.bad >= rule.readings and self.last_bad - self.run_start >= rule.hold
            if not (held or (self.doubt >= _DOUBT_RAISES and self.last_bad - self.doubt_start >= rule.hold)):
                return None
        elif not self._worse(self.alert, rule):
            return None
        self.relapse, self.best = None, min(self.pair)
        self.was_critical |= self.critical > 1
        return "worsened" if self.alert else "raised"

    def _worse(self, alert: Alert, rule: Rule) -> bool:
        if self.critical > 1 and not self.was_critical:
            return True
        # Last night's acknowledgement must not answer for tonight.
        if relapsed := (self.relapse or 0) >= rule.readings:
            self.relapse = None
        if alert.state != "acknowledged":
            return False
        fell = self.critical > 1 and min(self.pair) - self.best >= _FRESH_FALL * (self.latest.limit or 0)
        lapsed = rule.answered_for is not None and self.last_bad - micros(alert.time) >= rule.answered_for
        return relapsed or fell or (lapsed and self.doubt > 1)

    def stuck(self, rule: Rule) -> bool:
        """A value that stands still past the limit is a crash, not a fault."""
        return rule.stuck_after is not None and self.latest.excess <= 0 and self.still.stuck(rule.stuck_after)

    def overdue(self, rule: Rule, now: int) -> bool:
        """Whether it fell silent while past the limit, and so has sat out the hold time."""
        waiting = self.alert is None and self.bad >= rule.readings and self.last_bad == self.latest.time
        return waiting and now - self.liveness.heard >= rule.hold

    def rewind(self, time: int) -> None:
        """The sensor's clock was set back. Its readings must not be taken for late ones until it catches up."""
        self.latest, self.trail, self.back_since = self.latest._replace(time=time - 1), [], None
        self.last_bad, self.last_good = min(self.last_bad, time - 1), min(self.last_good, time - 1)
        self.run_start, self.reported = min(self.run_start, time - 1), NEVER
        self.doubt_start, self.still.since = min(self.doubt_start, time - 1), min(self.still.since, time - 1)

    def reset(self) -> None:
        self._end_run()
        self.doubt = 0

    def _end_run(self) -> None:
        self.bad = self.good = self.critical = 0
        self.alert = self.back_since = self.worst = self.relapse = None
        self.worst_excess, self.was_critical = 0.0, False

    def critical_level(self, rule: Rule) -> float | None:
        return rule.critical_share * self.latest.limit if rule.critical_share and self.latest.limit else None

    def trend(self) -> float | None:
        """Change per hour over the last hour, or since the reading before where they come more rarely."""
        now, value = self.latest.time, self.latest.value
        earlier = [point for point in self.trail if now - 6 * HOUR <= point[0] < now]
        if value is None or not earlier:
            return None
        points = [*([point for point in earlier if point[0] >= now - HOUR] or earlier[-1:]), (now, value)]
        return linear_regression([(time - now) / HOUR for time, _ in points], [value for _, value in points]).slope
