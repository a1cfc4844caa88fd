"""From an ONNX file to a serialized engine."""
