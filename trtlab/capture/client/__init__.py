"""The user's end of the worker processes: starting them, calling them and ending them."""
