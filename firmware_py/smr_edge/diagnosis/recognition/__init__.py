"""Recognition: naming the plant's condition with a neural network."""
