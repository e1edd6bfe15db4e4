"""The trainer service: it retrains from the archive, and promotes only what is better."""

SERVICES: dict[str, str] = {}
