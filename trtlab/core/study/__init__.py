"""What a study holds. These structs are the study file's format, so see docs/study-file.md before a change."""
