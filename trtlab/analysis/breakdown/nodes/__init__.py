"""The ONNX nodes behind a run: what each does, which layer runs it, and which tensors it moves."""
