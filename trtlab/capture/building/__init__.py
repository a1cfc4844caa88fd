"""From an ONNX model to a serialized engine: what to ask the worker for, and when the cache has it."""
