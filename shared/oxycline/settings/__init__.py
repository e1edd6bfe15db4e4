"""The settings file, one module for each section. `load.py` reads it."""
