"""Deciding which nodes and tensors have which type, and rewriting a model to match."""
