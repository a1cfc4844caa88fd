"""One run as a timeline, in the trace event format that Perfetto opens."""
