"""The warnings and errors in a log: reading them, grouping them, and what they mean."""
