"""All that a user sees of a capacity plan: its summary, its plot and its page."""
