"""The graph of a model as a study stores it, and the work that it does at each shape."""
