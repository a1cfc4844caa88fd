"""The stand-in for a machine with no GPU: ONNX Runtime's CPU provider."""
