"""Forecasts of a variable at each depth, from the last 24 hours: PICA-Net."""

TASKS = {"profile": "task:PROFILE"}
