"""What a conversion is asked for, and the syntax of tensor names."""
