"""Questions that take several builds or studies to answer. Each has a folder."""
