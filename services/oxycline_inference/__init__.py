"""The inference service: predictions from features, on ONNX Runtime."""

SERVICES: dict[str, str] = {"inference": "service:service"}
