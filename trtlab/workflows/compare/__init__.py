"""Comparing candidates with a baseline: latency, layers, memory and accuracy at each shared shape.

`comparison.py` has `trtlab.compare` and its result, which holds one `StudyDiff` for each candidate.
"""
