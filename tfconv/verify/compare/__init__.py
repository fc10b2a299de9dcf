"""How far apart two tensors are, and how far rounding can put them."""
