"""Fitting the user's data to another shape, with its masks, lengths and positions kept right."""
