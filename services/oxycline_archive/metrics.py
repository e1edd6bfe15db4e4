"""The archive's metrics."""

from prometheus_client import Counter, Gauge

FAULTS = Counter("oxycline_archive_faults", "Writes that the volume or bucket refused. They are tried again.")
WRITTEN = Gauge("oxycline_archive_last_write_seconds", "When a batch was last made durable, as Unix time.")
