"""Timing and replaying the work of an inference server, on any runtime."""
