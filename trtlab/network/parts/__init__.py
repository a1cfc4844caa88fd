"""Cutting one module out of an ONNX model, as a model of its own."""
