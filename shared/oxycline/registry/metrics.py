"""The metrics of a process that follows the registry."""

from prometheus_client import Counter, Gauge

SWAPS = Counter("oxycline_model_swaps", "Announcements that this process has made active.", ["task"])
REFUSED = Counter("oxycline_models_refused", "Announcements and bundles that failed a check.", ["what"])
BEHIND = Gauge("oxycline_models_behind", "Groups whose newest announcement is not active in this process.")
