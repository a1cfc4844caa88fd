"""The CUDA driver, through PyCUDA or cuda-bindings, and NVML."""
