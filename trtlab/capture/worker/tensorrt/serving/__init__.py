"""Execution contexts that run at once, each on a stream of its own."""
