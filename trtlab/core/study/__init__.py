"""What a study holds. These structs are its file's format, which docs/study-file.md describes.

A new field needs a default, and defaults never change. Any other change needs a new format version, a
migration and a file in tests/data/studies.
"""
