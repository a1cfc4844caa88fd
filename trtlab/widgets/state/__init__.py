"""A lab without its widgets: the history, the background jobs and the warm worker."""
