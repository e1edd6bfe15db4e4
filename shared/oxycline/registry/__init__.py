"""The model registry: signed announcements on `models`, and the bundles that they name."""
