# The default: what is broken, or breaks the base's callers, fails. What is only worth a look is a warning.
# Where the files leave doubt, a rule that is an error here gives a warning.
version: 1
rules:
  # Broken: it does not load, or cannot be right.
  non-finite-weights: error
  empty-weights: error
  invalid-graph: error
  invalid-estimator: error
  config-mismatch: error
  chat-template: error
  array-length: error
  unsafe-pickle: error
  # Breaking: it works, and the base's callers get something else. The hook only warns, and `accept` lets it through.
  interface-change: error
  preprocessing-change: error
  tokenizer-change: error
  prompt-change: error
  function-change: error
  # Left over from training or debugging.
  optimizer-state: warning
  training-ops: warning
  debug-ops: warning
  unused-weights: warning
  unused-inputs: warning
  # May not load, or runs slowly, on a stock runtime.
  custom-ops: warning
  flex-ops: warning
  new-ops: warning
  float64-weights: warning
  # Dynamic-range and 4-bit models keep float activations on purpose.
  float-fallback: {severity: warning, allow-weight-only: true}
  # Not for other people's eyes.
  leaked-paths: warning
  leaked-secrets: warning
  # Seen, but checked by size alone.
  unread-models: warning
