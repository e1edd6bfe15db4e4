"""Oxygen from a camera's frames of a luminescent film that fouls: the ViT-PINN."""

TASKS = {"optode": "task:OPTODE"}
