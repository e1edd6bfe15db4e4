"""The cameras' metrics."""

from prometheus_client import Counter, Gauge

UP = Gauge("oxycline_camera_up", "1 from a camera's first frame until its connection fails.", ["site"])
FAILURES = Counter("oxycline_camera_failures", "Times that a camera failed and was opened again.", ["site"])
DROPPED = Counter("oxycline_camera_frames_dropped", "Live frames lost because the transport was down.", ["site"])
