"""Forecasts of temperature or oxygen at each depth, up to a day ahead: PICA-Net."""

TASKS = {"profile": "task:PROFILE", "oxygen-forecast": "task:OXYGEN"}
