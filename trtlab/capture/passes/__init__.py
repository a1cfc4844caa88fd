"""A file for each kind of measurement. `all_passes` lists them."""
