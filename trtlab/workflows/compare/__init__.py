"""Comparing studies: which measurements pair up, which layers line up, and what exceeds the noise."""
