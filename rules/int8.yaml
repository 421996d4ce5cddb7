# For NPUs and DSPs: integer compute throughout a TFLite or ONNX model.
# Quantizing at the inputs and dequantizing at the outputs pass; so do 16-bit activations and 4-bit weights.
version: 1
rules:
  float-fallback: {severity: error, applies-to: all}

  # To forbid floats at the edges too, add:
  # allowed-dtypes: [int8, int32]
