"""Pure functions from study data to frames."""
