"""Proposing optimisation profiles for a workload, and measuring what they gain over one wide profile.

`advise.py` has `trtlab.advise`, `job.py` its steps, and `advice.py` its result.
"""
