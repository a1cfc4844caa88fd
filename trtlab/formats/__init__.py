"""Readers and writers, one for each kind of file."""
