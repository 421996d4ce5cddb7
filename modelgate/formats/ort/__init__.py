"""ONNX Runtime's own format: an optimized ONNX graph in a flatbuffer."""
