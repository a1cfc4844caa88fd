"""All that a user sees of a diagnosis: its summary, its plots and its page."""
