"""TensorFlow's own formats: SavedModel, GraphDef and checkpoint."""
