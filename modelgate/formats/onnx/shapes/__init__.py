"""Shape rules for ONNX's operators.

Ours cover the operators that compute shapes, whose values must be folded, the common layers, and ONNX Runtime's own
operators. The `onnx` package answers for the rest, and is imported only when one of those is met.
"""
