"""A user's samples and a model's inputs: matching the two, and finding the samples' shapes."""
