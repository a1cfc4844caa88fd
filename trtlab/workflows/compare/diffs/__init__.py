"""What differs between two studies: their shapes, set-ups, latency, modules and layers."""
