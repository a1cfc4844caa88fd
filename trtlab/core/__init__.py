"""Plain frozen data, the rules that it obeys, and errors."""
