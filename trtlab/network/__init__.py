"""ONNX models: their inputs, precision conversion and samples."""
