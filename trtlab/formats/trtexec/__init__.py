"""What trtexec, and other programs that run TensorRT, write: read file by file, then put together."""
