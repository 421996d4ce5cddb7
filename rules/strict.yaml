# `recommended`, and warnings for values that waste bytes or will not survive a cast to float16.
version: 1
extends: [recommended]
rules:
  duplicate-weights: warning
  weight-range: {severity: warning, limit: float16}
