"""What only the weak typing of TensorRT 8.6 and 10 has: precision constraints and implicit INT8."""
