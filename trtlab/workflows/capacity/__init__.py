"""How many requests a second one GPU can serve within a p99, and with which plan.

`capacity.py` has `trtlab.capacity`, `job.py` its steps, and `result.py` its result.
"""
