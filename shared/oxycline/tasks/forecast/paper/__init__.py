"""PICA-Net as published: `--recipe paper`."""
