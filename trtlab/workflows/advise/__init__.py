"""Proposing optimisation profiles for a workload, and measuring what they gain."""
