"""Cameras that watch oxygen-sensing films: each turns pictures into 48 x 48 frames on `frames`."""
