"""The API service and its console."""

SERVICES: dict[str, str] = {"exporter": "exporter.service:service"}
