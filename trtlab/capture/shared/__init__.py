"""All that both the user's process and the worker import. It imports from neither side."""
