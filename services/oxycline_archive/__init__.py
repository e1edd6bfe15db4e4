"""The archive service: readings, frames and predictions, kept as Parquet."""

SERVICES: dict[str, str] = {}
