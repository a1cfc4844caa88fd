"""Which layers made the difference between two engines."""
