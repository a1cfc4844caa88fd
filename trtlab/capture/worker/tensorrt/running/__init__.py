"""Running a loaded engine: its contexts, buffers and timings."""
