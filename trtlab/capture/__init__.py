"""Builds, inspects and measures engines in a worker process."""
