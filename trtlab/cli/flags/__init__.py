"""Flags that several commands take."""
