"""From xarray datasets in the CF conventions to readings, for downloaded files and live providers alike."""
