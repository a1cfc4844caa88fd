"""Memory at each shape: TensorRT's figures, the driver's ledger, and which tensors are alive."""
