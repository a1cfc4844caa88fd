"""Searching for the settings that give a faster engine, and proving the gain.

`tune.py` has `trtlab.tune`, `job.py` its steps, `changes.py` what is tried, and `tuning.py` its result.
`contest/` is the work that is sent to a device.
"""
