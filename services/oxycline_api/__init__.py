"""The API service and its console."""

SERVICES: dict[str, str] = {"api": "service:service", "exporter": "exporter.service:service"}
