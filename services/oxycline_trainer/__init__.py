"""The trainer service: it scores live models, retrains from the archive, and promotes what passes the gate."""

SERVICES: dict[str, str] = {"trainer": "service:service"}
