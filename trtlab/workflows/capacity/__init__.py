"""How many requests a second one GPU can serve under a p99, and with which plan."""
