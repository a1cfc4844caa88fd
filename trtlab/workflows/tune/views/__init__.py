"""All that a user sees of a tuning: its summary, its plots and its page."""
