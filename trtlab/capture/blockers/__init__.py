"""Finding all that stops a model from building. `checking.py` is the way in."""
