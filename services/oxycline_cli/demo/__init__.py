"""The demo: simulated sites, models trained on the spot, and their water streamed through the real services."""
