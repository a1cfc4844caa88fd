"""Which modules made the difference between two engines."""
