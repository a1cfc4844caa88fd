"""What `trtlab.diagnose` finds, as frozen data."""
