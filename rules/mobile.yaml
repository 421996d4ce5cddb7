# For apps on the stock LiteRT or ONNX Runtime: no Flex or custom operators.
# Source: the operators of LiteRT 2.4, ONNX 1.24 and ONNX Runtime 1.32.
version: 1
rules:
  flex-ops: error
  custom-ops: error

  # Add the oldest runtime among your installed apps, such as:
  # max-runtime-version: 2.14  # a TensorFlow release, not LiteRT's own number
  # max-opset: 17
