"""Real and sampled graphs: fitting a block graphon to one, and playing the finite game on it."""
