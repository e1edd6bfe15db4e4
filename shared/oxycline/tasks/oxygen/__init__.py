"""A virtual oxygen sensor, from depth, salinity, temperature and chlorophyll: FINN and PI-FINN."""

TASKS = {"oxygen": "task:OXYGEN"}
