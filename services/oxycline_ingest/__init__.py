"""Sources: each turns something outside into readings on `observations`."""

SERVICES: dict[str, str] = {
    "ingest": "gateway:service",
    "buoy": "buoy.service:service",
    "camera": "camera.service:service",
    "cmems": "cmems:service",
    "era5": "era5:service",
    "weather": "weather:service",
}
