"""Exploring a grid of models and settings, on the local GPUs or on any executor."""
