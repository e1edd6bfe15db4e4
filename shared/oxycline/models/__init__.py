"""Serving a model: its bundle, its ONNX session and its intervals. Nothing here needs torch."""
