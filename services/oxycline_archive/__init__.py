"""The archive service: checked readings, frames, predictions and alerts, from the stream to Parquet."""

SERVICES: dict[str, str] = {"archive": "service:service"}
