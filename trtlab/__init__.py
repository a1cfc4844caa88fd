"""Explore TensorRT engines across dynamic shapes."""
