"""Dims, shapes and optimisation profiles."""
