"""The Improve tab: a panel for each question about a model or a study. `panel.py` has what they share."""
