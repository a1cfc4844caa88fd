"""Exporting a `torch.nn.Module` to ONNX. Only `detection` may be imported where PyTorch is not."""
