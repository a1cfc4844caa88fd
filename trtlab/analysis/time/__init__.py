"""Latency, per-layer times, and how they change with the shape."""
