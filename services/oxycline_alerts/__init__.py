"""The alert service: it wakes someone before the oxygen runs out."""

SERVICES: dict[str, str] = {"alerts": "service:service"}
