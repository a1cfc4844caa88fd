"""The Build tab and its panels."""
