"""pH, TDS, conductivity and sodium in a river, each estimated from the drivers and whichever others are measured."""

TASKS = {"river": "task:RIVER"}
