"""Tracing an engine's kernels with CUPTI. A process that has done so launches more slowly for good."""
