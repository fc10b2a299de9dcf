"""TFLite's builtin operators. The reader has taken out their quantization and fused activations."""
