"""The inference service: predictions from features, on ONNX Runtime."""
