"""The metrics of polled and subscribed sources. `source` is the kind, and `feed` tells those of a site apart."""

from prometheus_client import Counter, Gauge

_LABELS = ["site", "source", "feed"]

UP = Gauge("oxycline_source_up", "1 if the latest attempt to read a source worked.", _LABELS)
FAILURES = Counter("oxycline_source_failures", "Attempts to read a source that failed.", _LABELS)
DELIVERED = Gauge("oxycline_source_delivered_timestamp_seconds", "When a source last gave readings.", _LABELS)
