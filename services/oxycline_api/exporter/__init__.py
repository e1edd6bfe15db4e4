"""The exporter: the state of the water, as Prometheus metrics."""
