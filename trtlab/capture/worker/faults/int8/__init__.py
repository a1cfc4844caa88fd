"""The search for why a quantized model is wrong, and for the nodes to leave unquantized."""
