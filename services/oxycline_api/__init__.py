"""The API service and its console."""

SERVICES: dict[str, str] = {}
