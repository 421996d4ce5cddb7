"""TensorFlow graphs, MetaGraphs, SavedModels and checkpoints."""
