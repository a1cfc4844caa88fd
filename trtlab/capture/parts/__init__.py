"""`part=`: a module as a model of its own, with shapes and data that follow from the whole model's."""
