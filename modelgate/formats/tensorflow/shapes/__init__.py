"""Shape rules for TensorFlow's operators. At a graph's own shapes they know what its importer knows."""
