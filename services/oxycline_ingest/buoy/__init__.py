"""Sensors in the water: by MQTT, in a watched folder, or on an ERDDAP or NDBC server."""
