"""Predicting on the CPU what a model computes in FP16 or BF16."""
