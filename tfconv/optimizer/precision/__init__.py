"""How weights are stored: once, as the integers that the source has, or in half precision."""
