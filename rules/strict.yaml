# `recommended`, and the rules that read every weight or infer shapes.
version: 1
extends: [recommended]
rules:
  # No model works with these.
  non-finite-weights: error
  invalid-graph: error

  # These cost bytes, or matter once the model is cast to float16.
  duplicate-weights: warning
  weight-range: {severity: warning, limit: float16}
