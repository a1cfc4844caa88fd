"""The Improve tab: a panel for each question about the Build tab's model. `panel.py` has what they share."""
