"""The feature service: quality flags and model inputs, from each site's readings."""

SERVICES: dict[str, str] = {"features": "service:service"}
