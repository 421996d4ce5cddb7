# For a model server: a default signature, a dynamic batch and no Python callbacks.
version: 1
rules:
  # What TensorFlow Serving calls when a request names no signature. Source: DEFAULT_SERVING_SIGNATURE_DEF_KEY in
  # TensorFlow 2.21.
  signatures: {severity: error, require: [serving_default]}

  # Servers join requests along the first dimension.
  dynamic-batch: error

  # A server has neither the exporter's Python nor its plug-ins. Ignore the operators that yours links.
  custom-ops: error
