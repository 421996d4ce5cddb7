# The default: what is rarely meant in a release. It reads no values and infers no shapes.
# Each is a warning, because some healthy model does it on purpose. Raise one to `error`, or pass --strict, to fail on it.
version: 1
rules:
  # Left over from training or debugging.
  optimizer-state: warning
  training-ops: warning
  debug-ops: warning
  unused-weights: warning
  unused-inputs: warning

  # Will not load, or runs slowly, on a stock runtime.
  array-length: warning
  custom-ops: warning
  flex-ops: warning
  float64-weights: warning
  # Dynamic-range and 4-bit models keep float activations on purpose.
  float-fallback: {severity: warning, allow-weight-only: true}

  # Its parts disagree.
  config-mismatch: warning

  # Not for other people's machines.
  unsafe-pickle: warning
  leaked-paths: warning

  # Seen, but checked by size alone.
  unread-models: warning

  # With a base, as in a pull request.
  interface-change: warning
  new-ops: warning
