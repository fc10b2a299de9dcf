"""What training leaves in a model: gradients, random draws and fake quantization."""
