"""What a study holds. These structs are its file's format: read docs/study-file.md before a change."""
