"""Sources: each turns something outside into readings on `observations`."""

SERVICES: dict[str, str] = {"ingest": "gateway:service"}
