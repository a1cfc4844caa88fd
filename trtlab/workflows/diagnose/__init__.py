"""Finding why a model is wrong in a lower precision or does not build, and mending it.

`diagnose.py` has `trtlab.diagnose`, `job.py` its steps, and `diagnosis.py` its result.
"""
