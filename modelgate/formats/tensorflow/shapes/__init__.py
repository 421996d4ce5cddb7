"""Shape rules for TensorFlow's operators.

With a graph's own input shapes, they infer exactly what TensorFlow's importer infers.
"""
