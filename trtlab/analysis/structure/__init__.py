"""An engine's profiles, layers and tensors, and how data flows between the layers."""
