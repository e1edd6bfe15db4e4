"""Open alerts, and the ones that cleared most recently."""

from collections import OrderedDict

from oxycline.messages.alerts import Alert

MAX_OPEN = 20_000
MAX_CLEARED = 2_000


class Board:
    def __init__(self) -> None:
        self._open: dict[str, dict[str, Alert]] = {}
        self._order: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._cleared: OrderedDict[tuple[str, str], Alert] = OrderedDict()
        self._early: OrderedDict[tuple[str, str], Alert] = OrderedDict()

    def add(self, step: Alert) -> Alert | None:
        """The latest step with an id stands. Returns the alert if an update had come ahead of this step."""
        key = step.site, step.id
        self._close(key)
        self._cleared.pop(key, None)
        if step.state == "cleared":
            self._cleared[key] = step
        else:
            self._open.setdefault(step.site, {})[step.id], self._order[key] = step, None
        if len(self._cleared) > MAX_CLEARED:
            self._cleared.popitem(last=False)
        if len(self._order) > MAX_OPEN:
            self._close(next(iter(self._order)))
        return self.update(self._early.pop(key)) if key in self._early else None

    def update(self, latest: Alert) -> Alert | None:
        """Give an open alert its latest value and text. Only a step changes its state."""
        step = self._open.get(latest.site, {}).get(latest.id)
        if step is None:  # the two topics keep no common order
            self._early[latest.site, latest.id] = latest
            if len(self._early) > MAX_CLEARED:
                self._early.popitem(last=False)
        if step is None or latest.issued < step.issued:
            return None
        fresh = latest.model_dump(include={"text", "value", "limit", "trend_per_hour", "expected"})
        updated = self._open[step.site][step.id] = step.model_copy(update=fresh)
        return updated

    def _close(self, key: tuple[str, str]) -> None:
        if key in self._order:
            del self._order[key], self._open[key[0]][key[1]]
            if not self._open[key[0]]:
                del self._open[key[0]]

    def open_at(self, site: str) -> list[Alert]:
        """A trial alarm says nothing of the water."""
        return [alert for alert in list(self._open.get(site, {}).values()) if alert.kind != "test"]

    def listed(self, *, cleared: bool) -> list[Alert]:
        """The most pressing first, then the cleared ones from the newest."""
        found = sorted((a for site in self._open.values() for a in site.values()), key=lambda a: a.time, reverse=True)
        found.sort(key=lambda alert: (alert.severity != "critical", alert.state == "acknowledged"))
        return found + (sorted(self._cleared.values(), key=lambda a: a.time, reverse=True) if cleared else [])
