"""Reading the log of trtexec, or of any program that prints TensorRT's messages."""
