"""The search on the CPU for why a model is wrong in a lower precision, and for a cure."""
