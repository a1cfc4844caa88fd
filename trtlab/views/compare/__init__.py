"""A comparison as tables, plots and a report."""
