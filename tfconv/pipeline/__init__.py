"""One conversion, from the source to the verified result."""
