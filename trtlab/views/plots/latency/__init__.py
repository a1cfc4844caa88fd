"""The plot of the whole engine's latency or throughput."""
