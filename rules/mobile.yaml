# For apps on the stock LiteRT or ONNX Runtime: no Flex or custom operators.
# Source: the operators of LiteRT 2.4, ONNX 1.24 and ONNX Runtime 1.32.
version: 1
rules:
  flex-ops: error
  custom-ops: error

  # Add the oldest runtime among your installed apps, such as:
  # loads-on: [litert 1.4, onnxruntime 1.17, ios 16]
