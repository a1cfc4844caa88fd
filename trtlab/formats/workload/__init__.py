"""Reading a workload: the shapes that a deployment sees, and how often."""
