"""A serving plan as a model repository for Triton Inference Server. `repository.py` writes it.

The rules here come from the source of Triton's core and of its TensorRT backend. No server has run them.
"""
