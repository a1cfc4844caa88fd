"""A user's own data for a model: arrays, tensors, .npz files, and iterables of them."""
