# yaml-language-server: $schema=../rules/modelgate.schema.json
version: 1
extends: [recommended]

rules:
  max-file-bytes: 50 KB
  max-growth: {file-bytes: [5%, 200 B], macs: 10%}

models:
  - path: models/kws.tflite
    extends: [tflite-micro]
    rules:
      max-params: 250
      max-macs: 3k
      max-peak-activation-bytes: 512 B
      inputs: [{name: audio, dtype: int8, shape: [null, 12, 10, 1]}]
      outputs: [scores]

  - path: models/encoder.onnx
    rules:
      max-opset: 17
      weight-budgets:
        - {match: "encoder/*", max-params: 600}

  - path: models/classifier.pb
    rules:
      outputs: [{name: scores, dtype: float32, shape: [null, 3]}]
